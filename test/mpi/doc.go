// Package mpi tests the MPI library with the C programs in testdata. Apart from the checks of its
// sources against each other, and those of GPU memory, the tests have the build tag system: they need root, a C
// and a C++ compiler, and the MPICH that .ci/install-launchers installs. Those under Slurm are in test/launchers.
package mpi
