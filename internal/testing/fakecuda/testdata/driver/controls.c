// What a test can ask of the stand-in, and make it do.
#include "driver.h"

struct controls controls = {.copies_left = -1};

static void set_sticky(CUresult result) {
	for (int i = 0; i < DEVICES; i++) contexts[i].sticky = result;
}

void count_copy(void) {
	if (controls.copies_left > 0 && --controls.copies_left == 0) set_sticky(CUDA_ERROR_ILLEGAL_ADDRESS);
}

void fakecuda_fail_after(long copies) {
	LOCKED;
	controls.copies_left = copies;
	if (copies <= 0) set_sticky(copies ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS);
}

void fakecuda_refuse_ipc(int refuse) {
	LOCKED;
	controls.refuse_ipc = refuse;
}

long fakecuda_count(const char *what) {
	LOCKED;
#define COUNTER(name) if (!strcmp(what, #name)) return controls.name
	COUNTER(allocations);  // of device memory, now
	COUNTER(mappings);     // of other processes' memory, now
	COUNTER(opens);        // successful calls of cuIpcOpenMemHandle, ever
	COUNTER(events);       // now
	COUNTER(streams);      // now
	COUNTER(device_bytes); // copied from device to device
	COUNTER(host_bytes);   // copied to or from the host
	COUNTER(launches);     // of kernels
	return -1;
}
