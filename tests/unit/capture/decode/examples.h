/* What the decoders' tests share: instructions in words, and what holds for any bytes at all. */
#pragma once

#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "capture/decode/instruction.h"

#define EXAMPLE_ADDRESS 0x401234
#define MAX_INSTRUCTION 15

struct architecture {
	const struct decoder *decoder;
	const char *const *register_names;
	int register_count;
};

/*
 * `expected` lists whatever is not the default, in this order:
 * FLOW [TARGET], OPERATION, {SET}, [ADDRESS]..., !WRITTEN..., DESTINATION=VALUE
 */
struct example {
	const char *assembly, *hex, *expected;
};

static inline void print_sum(FILE *text, const char *const *names, const struct memory_operand *sum)
{
	if (sum->base != NO_REGISTER)
		fputs(names[sum->base], text);
	if (sum->index != NO_REGISTER)
		fprintf(text, sum->index_is_32_bits ? "+int(%s)" : "+%s", names[sum->index]);
	if (sum->shift)
		fprintf(text, "<<%d", sum->shift);
	if (sum->base == NO_REGISTER && sum->index == NO_REGISTER)
		fprintf(text, "%#" PRIx64, (uint64_t)sum->displacement);
	else if (sum->displacement)
		fprintf(text, "%+" PRId64, sum->displacement);
}

/* The caller frees the result. */
static inline char *in_words(const struct architecture *architecture, const struct instruction *in)
{
	static const char *const flows[] = {"", " branch", " jump", " call", " leave"};
	static const char *const operations[] = {"", " scalar", " vector", " spin"};
	const char *const *names = architecture->register_names;
	AUTO_FREE char *words = NULL;
	size_t size;
	FILE *text = alloc_checked(open_memstream(&words, &size));

	fputs(flows[in->flow], text);
	if (in->target)
		fprintf(text, " %#" PRIx64, in->target);
	fputs(operations[in->action], text);
	if (in->vector_bits)
		fprintf(text, "%d", in->vector_bits);
	if (in->instruction_set)
		fprintf(text, " {%s}", in->instruction_set);
	for (int i = 0; i < in->operand_count; i++) {
		fputs(" [", text);
		print_sum(text, names, &in->operands[i]);
		fputs("]", text);
	}
	for (int i = 0; i < architecture->register_count; i++)
		if (in->written_registers >> i & 1)
			fprintf(text, " !%s", names[i]);
	if (in->assignment.destination != NO_REGISTER) {
		fprintf(text, " %s=", names[in->assignment.destination]);
		print_sum(text, names, &in->assignment.source);
	}
	fclose(text);
	return alloc_string(words + (size > 0));
}

static inline size_t parse_hex(const char *hex, uint8_t *code)
{
	size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		code[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
	return size;
}

static inline bool example_holds(const struct architecture *architecture,
				 const struct example *example, uint64_t address)
{
	const struct decoder *decoder = architecture->decoder;
	uint8_t code[MAX_INSTRUCTION];
	size_t size = parse_hex(example->hex, code);
	struct instruction instruction;
	AUTO_FREE char *actual = NULL;

	if (decoder->decode(code, size, address, &instruction)) {
		assert_int_equal(instruction.length, size);
		actual = in_words(architecture, &instruction);
	} else {
		actual = alloc_string("refused");
	}
	if (strcmp(actual, example->expected) == 0)
		return true;
	print_error("%s: \"%s\", expected \"%s\"\n", example->assembly, actual, example->expected);
	return false;
}

static inline void check_examples(const struct architecture *architecture,
				  const struct example *examples, size_t count)
{
	int failures = 0;

	for (size_t i = 0; i < count; i++)
		failures += !example_holds(architecture, &examples[i], EXAMPLE_ADDRESS);
	assert_int_equal(failures, 0);
}

static inline void check_sum(const struct architecture *architecture,
			     const struct memory_operand *sum)
{
	assert_between(sum->base, NO_REGISTER, architecture->register_count - 1);
	assert_between(sum->index, NO_REGISTER, architecture->register_count - 1);
	assert_true(sum->shift < 64);
	if (sum->index == NO_REGISTER)
		assert_false(sum->shift || sum->index_is_32_bits);
}

static inline void check_consistent(const struct architecture *architecture,
				    const struct instruction *in)
{
	assert_between(in->length, 1, MAX_INSTRUCTION);
	assert_int_equal(in->length % architecture->decoder->alignment, 0);
	if (in->flow == FLOW_NEXT || in->flow == FLOW_LEAVE)
		assert_int_equal(in->target, 0);
	if (in->action != ACTION_VECTOR)
		assert_int_equal(in->vector_bits, 0);
	if (in->vector_bits)
		assert_true(in->vector_bits >= 64 && in->vector_bits <= 512 &&
			    __builtin_popcount(in->vector_bits) == 1);
	if (in->action == ACTION_VECTOR || in->action == ACTION_SCALAR_FLOAT)
		assert_non_null(in->instruction_set);
	assert_int_equal((uint64_t)in->written_registers >> architecture->register_count, 0);
	assert_true(in->operand_count <= COUNT_OF(in->operands));
	for (int i = 0; i < in->operand_count; i++)
		check_sum(architecture, &in->operands[i]);
	if (in->assignment.destination != NO_REGISTER) {
		assert_true(in->written_registers >> in->assignment.destination & 1);
		check_sum(architecture, &in->assignment.source);
	}
}

/* The copy is of the exact length, so that a sanitizer sees any read beyond it. */
static inline void check_needs_exactly_its_bytes(const struct architecture *architecture,
						 const uint8_t *code, uint64_t address,
						 const struct instruction *first)
{
	const struct decoder *decoder = architecture->decoder;
	AUTO_FREE uint8_t *exact = alloc_zeroed(first->length, 1);
	AUTO_FREE char *first_words = in_words(architecture, first);
	AUTO_FREE char *second_words = NULL;
	struct instruction second;

	memcpy(exact, code, first->length);
	assert_true(decoder->decode(exact, first->length, address, &second));
	second_words = in_words(architecture, &second);
	assert_string_equal(first_words, second_words);
	assert_false(decoder->decode(exact, first->length - 1, address, &second));
}

/* A `first_byte` of 0 is random too. Returns the share that decoded. */
static inline double check_random_bytes(const struct architecture *architecture, uint8_t first_byte,
					int rounds)
{
	struct seed seed = {{1, 2, first_byte}};
	int decoded = 0;

	for (int round = 0; round < rounds; round++) {
		uint64_t address = random_below(&seed, 1ULL << 62) << 2;
		uint8_t code[MAX_INSTRUCTION];
		struct instruction instruction;

		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = random_below(&seed, 256);
		if (first_byte)
			code[0] = first_byte;
		if (!architecture->decoder->decode(code, sizeof(code), address, &instruction))
			continue;
		check_consistent(architecture, &instruction);
		check_needs_exactly_its_bytes(architecture, code, address, &instruction);
		decoded++;
	}
	return (double)decoded / rounds;
}
