/* One machine instruction, described alike for every architecture. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * General registers are numbered as the instruction set encodes them: rax, rcx, rdx, rbx, rsp, rbp,
 * rsi, rdi, r8 to r15; or x0 to x30, then sp.
 */
#define REGISTER_COUNT 32
#define NO_REGISTER (-1)

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_JUMP,   /* to `target` */
	FLOW_CALL,   /* direct or not */
	FLOW_LEAVE,  /* to a place that the code does not tell: return, indirect jump, trap */
};

enum instruction_action {
	ACTION_OTHER,	     /* integer work, and moves, shuffles and logic of any width */
	ACTION_SCALAR_FLOAT, /* arithmetic, comparison or conversion of one number */
	ACTION_VECTOR,	     /* the same on packed numbers, floating point or integer */
	ACTION_SPIN,	     /* a hint that this is a waiting loop */
};

/* As much as it takes to tell a loop that only waits. */
enum effect {
	EFFECT_ANY,
	EFFECT_COPY, /* a load, a move between registers or a swap; or a branch, fence or no-op */
	EFFECT_TEST, /* compares or masks integers, and stores nothing */
};

/* The address is base + (index << shift) + displacement. One relative to the code has no base. */
struct memory_operand {
	int8_t base, index;
	uint8_t shift;
	bool index_is_32_bits; /* sign-extended */
	int64_t displacement;
};

/* `destination` becomes the value of `source`, computed as an address is. */
struct register_assignment {
	int8_t destination;
	struct memory_operand source;
};

enum integer_operation {
	INTEGER_NONE,
	INTEGER_COPY, /* of `right` */
	INTEGER_ADD,
	INTEGER_SUBTRACT,
	INTEGER_MULTIPLY, /* and add `addend`, if there is one */
};

/* In place of a register: the instruction's first memory operand. */
#define IN_MEMORY (-2)

/*
 * The integer work from which a loop computes its addresses. Unlike an assignment it may use
 * memory, and may be wrong for a 32-bit number that is not an index.
 */
struct arithmetic {
	uint8_t operation; /* enum integer_operation */
	bool is_32_bits;
	int8_t destination; /* none in a comparison */
	int8_t left, addend;
	struct memory_operand right; /* computed as an address is, unless its base is IN_MEMORY */
};

struct instruction {
	uint8_t length;
	enum flow flow;
	uint64_t target;
	enum instruction_action action;
	uint16_t vector_bits; /* with ACTION_VECTOR; 0 where the hardware picks the length */
	/* A static lower-case name such as "avx2" or "sve"; NULL for the base integer set. */
	const char *instruction_set;
	/*
	 * The data that it reads or writes. Left out: prefetches, the stack slots of push, pop,
	 * call and return, and thread-local data. Of a gather, only the base and displacement are
	 * given.
	 */
	struct memory_operand operands[2];
	uint8_t operand_count;
	/* These describe the first operand. */
	uint8_t operand_bytes; /* 0 if it is not known */
	bool is_load, is_store, is_atomic;
	bool is_gather;	  /* or a scatter: its addresses are in a vector register */
	bool is_prefetch; /* set only for x86-64 */
	enum effect effect;
	uint32_t compared_registers; /* the general ones whose values a test or a copy takes */
	uint32_t written_registers;  /* a bit for each general register that changes */
	/* Where a write is a copy, a constant, an address or a sum; else `destination` is none. */
	struct register_assignment assignment;
	struct arithmetic arithmetic;
};

struct decoder {
	const char *architecture; /* as uname gives it */
	uint8_t alignment;
	int8_t stack_pointer, frame_pointer;
	/* False when the bytes are no instruction, or are cut short. */
	bool (*decode)(const uint8_t *code, size_t size, uint64_t address, struct instruction *out);
};

extern const struct decoder x86_64_decoder, arm64_decoder;
