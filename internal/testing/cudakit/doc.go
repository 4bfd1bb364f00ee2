// Package cudakit does for tests what a CUDA program does beside Sennit: it allocates, queues work on streams, and
// faults. It works on the first device, with the real driver or the stand-in.
package cudakit
