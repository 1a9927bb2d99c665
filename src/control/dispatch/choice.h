/* Applications with their queues and back ends, and the choice of which request goes where next. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/array.h"

struct queue_entry {
	TAILQ_ENTRY(queue_entry) links;
	double arrived_s;
};

/* A fast device, such as a GPU, that applications share. */
struct shared_device {
	const char *name;
	unsigned slots, busy;
};

struct back_end {
	struct application *application;
	struct shared_device *device; /* NULL for one on CPUs */
	unsigned slots, busy;
	bool is_down;
	double service_s; /* a running mean, or 0 before its first answer */
};

struct application {
	double goal_s;
	TAILQ_HEAD(entries, queue_entry) queue;
	unsigned queued;
	ARRAY(struct back_end *) back_ends;
};

typedef ARRAY(struct application *) application_list;

struct routing_choice {
	struct back_end *back_end; /* NULL if nothing should start now */
	struct queue_entry *entry;
};

/* Takes the chosen request off its queue, and marks a slot as busy. */
struct routing_choice choice_next(const application_list *applications, double now_s);
/* `service_s` is NAN if there was no answer. */
void choice_finish(struct back_end *back_end, double service_s);
/* Keeps the queue in order of arrival, also when a request is put back. */
void choice_enqueue(struct application *application, struct queue_entry *entry);
void choice_dequeue(struct application *application, struct queue_entry *entry);
/* Requests per second if it had every live back end to itself, or 0 if that is not known. */
double choice_throughput(const struct application *application);
bool choice_has_live_back_end(const struct application *application);
