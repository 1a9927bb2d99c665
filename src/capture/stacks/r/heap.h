/*
 * Reads the objects of a live R 4, which takes the right to trace it. R runs on meanwhile, so any
 * address may be stale: every object's type is checked, and the number of reads is limited.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define R_NAME_BYTES 96

/* SEXPTYPE in Rinternals.h. */
enum r_type {
	R_UNREADABLE = -1,
	R_NIL = 0,
	R_SYMBOL = 1,
	R_PAIR = 2,
	R_CLOSURE = 3,
	R_ENVIRONMENT = 4,
	R_PROMISE = 5,
	R_CALL = 6,
	R_BUILTIN = 8,
	R_CHARACTERS = 9,
	R_INTEGERS = 13,
	R_STRINGS = 16,
	R_LIST = 19,
	R_EXPRESSIONS = 20,
	R_BYTECODE = 21,
	R_RAW = 24,
};

/* SEXPREC in Defn.h. */
struct r_object {
	uint64_t header[4];
	union {
		struct {
			uint64_t car, cdr, tag;
		};
		struct {
			uint64_t formals, body, home;
		};
		struct {
			uint64_t frame, enclosure, table;
		};
		struct {
			uint64_t print_name, value;
		};
		struct {
			uint64_t length, hash, first_item;
		};
	};
};

struct r_heap {
	pid_t thread;
	int reads_left;
};

bool r_read(struct r_heap *heap, uint64_t address, void *into, size_t size);
/* 0 if it cannot be read. */
uint64_t r_read_pointer(struct r_heap *heap, uint64_t address);
enum r_type r_read_object(struct r_heap *heap, uint64_t address, struct r_object *object);
/* The text of a symbol, or of a vector's first string. It is empty if it does not fit. */
bool r_read_name(struct r_heap *heap, uint64_t address, char name[R_NAME_BYTES]);
/* The pair that binds the symbol in that very environment, or 0. */
uint64_t r_find_binding(struct r_heap *heap, uint64_t environment, uint64_t symbol);
