/* The attributes of each kind of span, under OpenTelemetry's names where it has one. */
#pragma once

#include "formats/attributes.h"
#include "formats/span_tree.h"

#define SPAN_TYPE_KEY "whorl.span.type"

void add_job_attributes(struct attributes *list, const struct span_tree *tree);
void add_process_attributes(struct attributes *list, const struct span_tree *tree,
			    const struct process_span *process);
void add_file_attributes(struct attributes *list, const struct span_tree *tree,
			 const struct process_span *process, const struct file_span *file,
			 const struct usage *usage);
void add_call_attributes(struct attributes *list, struct span_tree *tree,
			 const struct trace_call *call);

/* Such as "ENOENT". */
const char *errno_name(int number);
