/* The bytes are the assembler's, for the instructions beside them. */
#include "unit.h"

#include <string.h>

#include "capture/decode/inspect.h"

#define BASE 0x400000
#define ARRAY_A 0x10000000
#define ARRAY_B 0x20000000
#define PAGE(address) ((address) / SAMPLED_PAGE_BYTES)
#define SAMPLE(bytes, offset)                                                                      \
	((struct code_sample){.code = (const uint8_t *)(bytes),                                    \
			      .size = sizeof(bytes) - 1,                                           \
			      .address = BASE,                                                     \
			      .ip = BASE + (offset)})

enum {
	RAX,
	RCX,
	RDX,
	RSI = 6,
	RDI
};

static struct decode_memo x86_64 = {.decoder = &x86_64_decoder};
static struct decode_memo arm64 = {.decoder = &arm64_decoder};

static bool is_near(const struct inspection *seen, uint64_t address)
{
	for (int i = 0; i < seen->near; i++)
		if (seen->pages[i] == PAGE(address))
			return true;
	return false;
}

TEST(a_vector_loop_reads_alike_wherever_it_is_stopped)
{
	static const char loop[] = "\xc5\xfd\x10\x04\x06" /* vmovupd (%rsi,%rax),%ymm0 */
				   "\xc5\xfd\x58\xc1"	  /* vaddpd %ymm1,%ymm0,%ymm0 */
				   "\xc5\xfd\x11\x04\x07" /* vmovupd %ymm0,(%rdi,%rax) */
				   "\x48\x83\xc0\x20"	  /* add $32,%rax */
				   "\x48\x39\xd0"	  /* cmp %rdx,%rax */
				   "\x75\xe9";		  /* jne to the start */
	static const int offsets[] = {0, 5, 9, 14, 18, 21};

	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		struct code_sample sample = SAMPLE(loop, offsets[i]);

		sample.registers[RAX] = 0x5100;
		sample.registers[RSI] = ARRAY_A;
		sample.registers[RDI] = ARRAY_B;

		struct inspection seen = inspect_code(&x86_64, &sample);

		assert_int_equal(seen.work, WORK_VECTOR_256);
		assert_int_equal(seen.near, 2);
		assert_true(is_near(&seen, ARRAY_A + 0x5100) && is_near(&seen, ARRAY_B + 0x5100));
	}
}

TEST(the_load_just_behind_is_near_and_one_ahead_is_not)
{
	static const char line[] = "\xf2\x0f\x10\x06" /* movsd (%rsi),%xmm0 */
				   "\x48\x83\xc6\x08" /* add $8,%rsi */
				   "\xf2\x0f\x59\xc1" /* mulsd %xmm1,%xmm0 */
				   "\xf2\x0f\x11\x07" /* movsd %xmm0,(%rdi) */
				   "\xc3";	      /* ret */
	struct code_sample sample = SAMPLE(line, 8);

	sample.registers[RSI] = ARRAY_A + SAMPLED_PAGE_BYTES;
	sample.registers[RDI] = ARRAY_B;

	struct inspection seen = inspect_code(&x86_64, &sample);

	assert_int_equal(seen.work, WORK_SCALAR);
	assert_string_equal(seen.instruction_sets[0], "sse2");
	assert_int_equal(seen.near, 1);
	assert_int_equal(seen.pages[0], PAGE(ARRAY_A));
	assert_int_equal(seen.pages[1], PAGE(ARRAY_B));
}

TEST(a_stall_among_prefetches_belongs_to_the_load_that_they_serve)
{
	static const char line[] = "\x0f\x18\x16"     /* prefetcht1 (%rsi) */
				   "\x0f\x18\x56\x40" /* prefetcht1 64(%rsi) */
				   "\x0f\x18\x57\x40" /* prefetcht1 64(%rdi) */
				   "\x0f\x10\x06"     /* movups (%rsi),%xmm0 */
				   "\x0f\x2b\x07"     /* movntps %xmm0,(%rdi) */
				   "\xc3";	      /* ret */
	struct code_sample sample = SAMPLE(line, 3);

	sample.registers[RSI] = ARRAY_A;
	sample.registers[RDI] = ARRAY_B;

	struct inspection seen = inspect_code(&x86_64, &sample);

	assert_int_equal(seen.near, 1);
	assert_true(is_near(&seen, ARRAY_A));
}

TEST(an_address_from_a_register_that_is_yet_to_be_loaded_is_not_guessed)
{
	static const char line[] = "\x48\x8b\x06" /* mov (%rsi),%rax */
				   "\x48\x8b\x08" /* mov (%rax),%rcx */
				   "\xc3";	  /* ret */
	struct code_sample sample = SAMPLE(line, 0);

	sample.registers[RSI] = ARRAY_A;
	sample.registers[RAX] = ARRAY_B;

	struct inspection seen = inspect_code(&x86_64, &sample);

	assert_int_equal(seen.pages[0], PAGE(ARRAY_A));
	assert_int_equal(seen.pages[1], 0);
}

TEST(an_arm64_vector_loop)
{
	static const char loop[] = "\x20\x04\xc1\x3c"  /* ldr q0, [x1], #16 */
				   "\x00\xd4\x61\x4e"  /* fadd v0.2d, v0.2d, v1.2d */
				   "\x00\x04\x81\x3c"  /* str q0, [x0], #16 */
				   "\x42\x04\x00\xf1"  /* subs x2, x2, #1 */
				   "\x81\xff\xff\x54"; /* b.ne to the start */

	for (int offset = 0; offset < 20; offset += 4) {
		struct code_sample sample = SAMPLE(loop, offset);

		sample.registers[0] = ARRAY_A;
		sample.registers[1] = ARRAY_B;

		struct inspection seen = inspect_code(&arm64, &sample);

		assert_int_equal(seen.work, WORK_VECTOR_128);
		assert_true(is_near(&seen, ARRAY_A) && is_near(&seen, ARRAY_B));
	}
}

TEST(any_bytes_give_a_sound_answer)
{
	struct seed seed = {{7, 8, 9}};
	uint8_t code[128];

	for (int round = 0; round < 4000; round++) {
		struct decode_memo *memo = round % 2 ? &arm64 : &x86_64;
		struct code_sample sample = {
			code, sizeof(code), BASE, BASE + random_below(&seed, 33) * 4, {0}};

		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = random_below(&seed, 256);
		for (int i = 0; i < REGISTER_COUNT; i++)
			sample.registers[i] = random_below(&seed, 1ULL << 40);

		struct inspection seen = inspect_code(memo, &sample);

		assert_in_range(seen.near, 0, ADDRESS_SAMPLE_PAGES);
		for (int i = 0; i < ADDRESS_SAMPLE_PAGES; i++) {
			assert_true(i >= seen.near || seen.pages[i]);
			assert_true(!i || !seen.pages[i] || seen.pages[i] != seen.pages[i - 1]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_loop_reads_alike_wherever_it_is_stopped),
		cmocka_unit_test(a_stall_among_prefetches_belongs_to_the_load_that_they_serve),
		cmocka_unit_test(the_load_just_behind_is_near_and_one_ahead_is_not),
		cmocka_unit_test(
			an_address_from_a_register_that_is_yet_to_be_loaded_is_not_guessed),
		cmocka_unit_test(an_arm64_vector_loop),
		cmocka_unit_test(any_bytes_give_a_sound_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
