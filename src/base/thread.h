#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread blocks all signals, since the main thread must forward them to the job. Sets errno. */
bool thread_start(pthread_t *thread, void *(*body)(void *), void *context);
/*
 * For short work that the caller will wait for. It keeps the thread off the caller's CPU, where the
 * scheduler puts it unless another is idle at that moment.
 */
bool thread_start_aside(pthread_t *thread, void *(*body)(void *), void *context);
/*
 * Runs both in parallel, or in turn if no thread can be started. The first runs in the calling
 * thread.
 */
void thread_run_both(void *(*first)(void *), void *first_context, void *(*second)(void *),
		     void *second_context);
/*
 * Raises the calling thread's priority, if that is permitted. Otherwise a job with far more threads
 * than cores could starve it until records are lost.
 */
void thread_raise_priority(void);
