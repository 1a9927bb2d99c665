/* Holds the parts of stacks until their records come, and reads a stack's memory from them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "bpf/stack_records.h"

typedef ARRAY(struct stack_part_record *) stack_part_list;

/* A zeroed one is empty. */
struct waiting_parts {
	stack_part_list list;
	size_t bytes;
};

/* All that is known of one thread's stack at one moment. */
struct stack_copy {
	const struct stack_record *record;
	stack_part_list parts; /* in the order in which they were sent */
	size_t last_used;
};

void waiting_parts_add(struct waiting_parts *waiting, const struct stack_part_record *part);
/* Takes out the parts that belong to the record. Parts whose record was lost are dropped. */
struct stack_copy waiting_parts_take(struct waiting_parts *waiting,
				     const struct stack_record *record);
void waiting_parts_free(struct waiting_parts *waiting);

bool stack_copy_read(struct stack_copy *copy, uint64_t address, uint64_t *word);
/* Adds a part from the memory of the live thread, if ptrace's rules allow that. */
bool stack_copy_extend(struct stack_copy *copy, uint64_t address);
void stack_copy_free(struct stack_copy *copy);
