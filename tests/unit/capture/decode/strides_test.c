/* The strides and stores beside a sample. The bytes are the assembler's. */
#include "unit.h"

#include "capture/decode/inspect.h"

#define BASE 0x400000
#define ARRAY_A 0x10000000
#define ARRAY_B 0x20000000
#define STACK 0x7f0000000000
#define SAMPLE(bytes, offset, ...)                                                                 \
	((struct code_sample){.code = (const uint8_t *)(bytes),                                    \
			      .size = sizeof(bytes) - 1,                                           \
			      .address = BASE,                                                     \
			      .ip = BASE + (offset),                                               \
			      .registers = {__VA_ARGS__}})

enum {
	RCX = 1,
	RDX,
	RSP = 4,
	RSI = 6,
	RDI,
	SP = 31,
};

static struct decode_memo x86_64 = {.decoder = &x86_64_decoder};
static struct decode_memo arm64 = {.decoder = &arm64_decoder};

static void check_stride(struct decode_memo *memo, struct code_sample sample, int bytes, int steps)
{
	struct profile_stride stride = inspect_code(memo, &sample).stride;

	assert_int_equal(stride.bytes, bytes);
	assert_int_equal(stride.used_bytes, bytes ? 8 : 0);
	assert_between(stride.steps_left, steps * 0.99, steps * 1.01);
}

static void check_store(struct decode_memo *memo, struct code_sample sample, enum store_kind kind)
{
	struct profile_store store = inspect_code(memo, &sample).store;

	assert_int_equal(store.kind, kind);
	assert_int_equal(store.address, kind ? ARRAY_A + 8 : 0);
}

TEST(an_unrolled_loop_has_the_stride_of_one_copy)
{
	static const char loop[] = "\xf2\x0f\x10\x06"	  /* movsd (%rsi),%xmm0 */
				   "\x66\x0f\x16\x04\x0e" /* movhpd (%rsi,%rcx),%xmm0 */
				   "\x48\x8d\x34\x4e"	  /* lea (%rsi,%rcx,2),%rsi */
				   "\xff\xca"		  /* dec %edx */
				   "\x75\xef";		  /* jne to the start */
	static const int offsets[] = {0, 4, 9, 13, 15};

	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		check_stride(&x86_64,
			     SAMPLE(loop, offsets[i], [RSI] = ARRAY_A, [RCX] = 8000, [RDX] = 1000),
			     8000, 2000);
		check_stride(&x86_64,
			     SAMPLE(loop, offsets[i], [RSI] = ARRAY_A, [RCX] = 32, [RDX] = 1000), 0,
			     0);
	}
}

TEST(an_index_from_a_table_has_no_stride)
{
	static const char loop[] = "\x8b\x06"		  /* mov (%rsi),%eax */
				   "\xf2\x0f\x58\x04\xc7" /* addsd (%rdi,%rax,8),%xmm0 */
				   "\x48\x83\xc6\x04"	  /* add $4,%rsi */
				   "\x48\x39\xf2"	  /* cmp %rsi,%rdx */
				   "\x75\xf0";		  /* jne to the start */

	check_stride(&x86_64, SAMPLE(loop, 7, [RSI] = ARRAY_A, [RDI] = ARRAY_B), 0, 0);
}

TEST(a_factor_that_the_sample_lacks_is_not_guessed)
{
	static const char loop[] = "\x48\x89\xc1"	  /* mov %rax,%rcx */
				   "\x48\x0f\xaf\x0a"	  /* imul (%rdx),%rcx */
				   "\xf2\x0f\x58\x04\xcf" /* addsd (%rdi,%rcx,8),%xmm0 */
				   "\x48\xff\xc0"	  /* inc %rax */
				   "\xeb\xef";		  /* jmp to the start */
	const uint64_t side = 500;
	struct code_sample sample = SAMPLE(loop, 12, [RDX] = STACK, [RDI] = ARRAY_B);

	check_stride(&x86_64, sample, 0, 0);
	sample.stack = (const uint8_t *)&side;
	sample.stack_size = sizeof(side);
	sample.stack_address = STACK;
	check_stride(&x86_64, sample, 4000, 0);
}

TEST(arm64_steps_a_pointer)
{
	static const char column[] = "\x00\x00\x40\xfd"	 /* ldr d0, [x0] */
				     "\x00\x28\x61\x1e"	 /* fadd d0, d0, d1 */
				     "\x00\x00\x00\xfd"	 /* str d0, [x0] */
				     "\x00\x00\x02\x8b"	 /* add x0, x0, x2 */
				     "\x1f\x00\x03\xeb"	 /* cmp x0, x3 */
				     "\x61\xff\xff\x54"; /* b.ne to the start */
	static const char lines[] = "\x00\x04\x40\xad"	 /* ldp q0, q1, [x0] */
				    "\x02\x0c\x41\xad"	 /* ldp q2, q3, [x0, #32] */
				    "\x00\x00\x01\x91"	 /* add x0, x0, #64 */
				    "\x1f\x00\x03\xeb"	 /* cmp x0, x3 */
				    "\x81\xff\xff\x54";	 /* b.ne to the start */

	check_stride(&arm64, SAMPLE(column, 4, ARRAY_A, 0, 4096, ARRAY_A + 4096000), 4096, 1000);
	check_stride(&arm64, SAMPLE(lines, 4, ARRAY_A, 0, 0, ARRAY_B), 0, 0);
}

TEST(arm64_multiplies_out_an_index_from_the_stack)
{
	static const char loop[] = "\xe8\x07\x40\xb9"  /* ldr w8, [sp, #4] */
				   "\xe9\x0b\x40\xb9"  /* ldr w9, [sp, #8] */
				   "\x08\x7d\x09\x1b"  /* mul w8, w8, w9 */
				   "\x00\xd8\x68\xfc"  /* ldr d0, [x0, w8, sxtw #3] */
				   "\xe8\x07\x40\xb9"  /* ldr w8, [sp, #4] */
				   "\x08\x05\x00\x11"  /* add w8, w8, #1 */
				   "\xe8\x07\x00\xb9"  /* str w8, [sp, #4] */
				   "\x08\x01\x09\x6b"  /* subs w8, w8, w9 */
				   "\x0b\xff\xff\x54"; /* b.lt to the start */
	const uint32_t stack[] = {0, 1000, 3000};
	struct code_sample sample = SAMPLE(loop, 16, ARRAY_A, [SP] = STACK);

	sample.stack = (const uint8_t *)stack;
	sample.stack_size = sizeof(stack);
	sample.stack_address = STACK;
	check_stride(&arm64, sample, 24000, 2000);
	check_store(&arm64, sample, STORE_NONE);
}

TEST(an_update_is_seen_from_anywhere_in_its_loop)
{
	static const char loop[] = "\x01\x00\x40\xf9"  /* ldr x1, [x0] */
				   "\x21\x04\x00\x91"  /* add x1, x1, #1 */
				   "\x01\x00\x00\xf9"  /* str x1, [x0] */
				   "\x42\x04\x00\xf1"  /* subs x2, x2, #1 */
				   "\x81\xff\xff\x54"; /* b.ne to the start */

	for (int offset = 0; offset < 20; offset += 4)
		check_store(&arm64, SAMPLE(loop, offset, ARRAY_A + 8), STORE_UPDATE);
}

TEST(atomic_stores_count_and_local_ones_do_not)
{
	/* lock incq (%rdi); ret */
	check_store(&x86_64, SAMPLE("\xf0\x48\xff\x07\xc3", 4, [RDI] = ARRAY_A + 8), STORE_ATOMIC);
	/* ldadd x1, x2, [x0]; ret */
	check_store(&arm64, SAMPLE("\x02\x00\x21\xf8\xc0\x03\x5f\xd6", 4, ARRAY_A + 8),
		    STORE_ATOMIC);
	/* addq $1,8(%rsp); ret */
	check_store(&x86_64, SAMPLE("\x48\x83\x44\x24\x08\x01\xc3", 6, [RSP] = STACK), STORE_NONE);
}

TEST(a_load_is_an_update_if_its_function_must_store_the_word_back)
{
#define LOAD "\x48\x8b\x07"				       /* mov (%rdi),%rax */
#define MIX "\x48\xd1\xc0\x48\xd1\xc0\x48\xd1\xc0\x48\xd1\xc0" /* rol %rax, four times */
#define STORE "\x48\x89\x07\xc3"			       /* mov %rax,(%rdi); ret */
	for (int offset = 0; offset <= 3; offset += 3)
		check_store(&x86_64, SAMPLE(LOAD MIX MIX STORE, offset, [RDI] = ARRAY_A + 8),
			    STORE_UPDATE);
	/* je to the ret */
	check_store(&x86_64, SAMPLE(LOAD MIX MIX "\x74\x03" STORE, 3, [RDI] = ARRAY_A + 8),
		    STORE_NONE);
	/* add $8,%rdi */
	check_store(&x86_64, SAMPLE(LOAD MIX MIX "\x48\x83\xc7\x08" STORE, 3, [RDI] = ARRAY_A + 8),
		    STORE_NONE);
}

TEST(a_plain_store_is_told_from_one_among_others)
{
	/* mov %rax,(%rdi); mov %rax,(%rsi); dec %rax; jne to the start */
	static const char loop[] = "\x48\x89\x07\x48\x89\x06\x48\xff\xc8\x75\xf5";

	check_store(&x86_64, SAMPLE(loop, 3, [RDI] = ARRAY_A + 8, [RSI] = ARRAY_A + 8),
		    STORE_PLAIN);
	check_store(&x86_64, SAMPLE(loop, 3, [RDI] = ARRAY_A + 8, [RSI] = ARRAY_A + 4096),
		    STORE_AMONG_OTHERS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unrolled_loop_has_the_stride_of_one_copy),
		cmocka_unit_test(an_index_from_a_table_has_no_stride),
		cmocka_unit_test(a_factor_that_the_sample_lacks_is_not_guessed),
		cmocka_unit_test(arm64_steps_a_pointer),
		cmocka_unit_test(arm64_multiplies_out_an_index_from_the_stack),
		cmocka_unit_test(an_update_is_seen_from_anywhere_in_its_loop),
		cmocka_unit_test(atomic_stores_count_and_local_ones_do_not),
		cmocka_unit_test(a_load_is_an_update_if_its_function_must_store_the_word_back),
		cmocka_unit_test(a_plain_store_is_told_from_one_among_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
