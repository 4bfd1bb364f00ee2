package cprocess

/*
#cgo LDFLAGS: -Wl,--wrap=pthread_create -lm
#include <fenv.h>
#include <pthread.h>

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);

// A thread inherits the floating-point mode and traps of the one that starts it, and Go starts its
// own from whichever needs one, the program's too. This stands in for the call in this library alone.
__attribute__((visibility("hidden")))
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
	fenv_t own;
	fegetenv(&own);
	fesetenv(FE_DFL_ENV);
	int result = __real_pthread_create(thread, attributes, run, argument);
	fesetenv(&own);
	return result;
}
*/
import "C"
