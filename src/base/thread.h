#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread takes no signals, which are for the main one to pass on to the job. Sets errno. */
bool thread_start(pthread_t *thread, void *(*body)(void *), void *context);
/* At the same time, or in turn where no thread can be had. The first runs in the caller's. */
void thread_run_both(void *(*first)(void *), void *first_context, void *(*second)(void *),
		     void *second_context);
/*
 * Puts the calling thread ahead of others, if it may. It does the same work sooner, where a job
 * with far more threads than cores would starve it until records are lost.
 */
void thread_raise_priority(void);
