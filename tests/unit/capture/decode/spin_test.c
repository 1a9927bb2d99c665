/* Loops that wait, and addresses that are lost. The bytes are the assembler's. */
#include "unit.h"

#include "capture/decode/inspect.h"

#define BASE 0x400000
#define FENCED_TEST "\xf0\x48\x83\x0c\x24\x00\x8b\x07\x85\xc0"
#define CODE(memo, bytes) &(memo), bytes, sizeof(bytes) - 1

static struct decode_memo x86_64 = {.decoder = &x86_64_decoder};
static struct decode_memo arm64 = {.decoder = &arm64_decoder};

static struct inspection inspect(struct decode_memo *memo, const char *code, size_t size,
				 size_t offset)
{
	struct code_sample sample = {(const uint8_t *)code, size, BASE, BASE + offset, {0}};

	for (int i = 0; i < REGISTER_COUNT; i++)
		sample.registers[i] = 0x10000000;
	return inspect_code(memo, &sample);
}

/* Every instruction of the loop must give the same answer. */
static bool spins(struct decode_memo *memo, const char *code, size_t size)
{
	enum work work = inspect(memo, code, size, 0).work;
	struct instruction instruction;

	for (size_t at = 0; at < size; at += instruction.length) {
		assert_true(memo_decode(memo, (const uint8_t *)code + at, size - at, BASE + at,
					&instruction));
		assert_int_equal(inspect(memo, code, size, at).work, work);
	}
	return work == WORK_SPIN;
}

TEST(a_loop_that_only_tests_memory_spins)
{
	/* mov (%rdi),%eax; test %eax,%eax; je */
	assert_true(spins(CODE(x86_64, "\x8b\x07\x85\xc0\x74\xfa")));
	/* mov -8(%rbp),%rax; mov (%rax),%eax; test %eax,%eax; je */
	assert_true(spins(CODE(x86_64, "\x48\x8b\x45\xf8\x8b\x00\x85\xc0\x74\xf6")));
	/* mov $1,%eax; xchg %eax,(%rdi); test %eax,%eax; jne */
	assert_true(spins(CODE(x86_64, "\xb8\x01\x00\x00\x00\x87\x07\x85\xc0\x75\xf5")));
	/* Eight times: lock orq $0,(%rsp); mov (%rdi),%eax; test %eax,%eax; and a branch */
	assert_true(spins(CODE(x86_64, FENCED_TEST "\x75\x54" FENCED_TEST "\x75\x48" FENCED_TEST
						   "\x75\x3c" FENCED_TEST "\x75\x30" FENCED_TEST
						   "\x75\x24" FENCED_TEST "\x75\x18" FENCED_TEST
						   "\x75\x0c" FENCED_TEST "\x74\xa0")));
	/* ldr w1, [x0]; cbz w1 */
	assert_true(spins(CODE(arm64, "\x01\x00\x40\xb9\xe1\xff\xff\x34")));
	/* ldar w1, [x0]; cmp w1, w3; b.ne */
	assert_true(spins(CODE(arm64, "\x01\xfc\xdf\x88\x3f\x00\x03\x6b\xc1\xff\xff\x54")));
}

TEST(a_loop_that_gets_anywhere_does_not)
{
	/* mov (%rax),%rax; test %rax,%rax; jne */
	assert_false(spins(CODE(x86_64, "\x48\x8b\x00\x48\x85\xc0\x75\xf8")));
	/* add $1,%rax; cmpl $0,(%rdi); je */
	assert_false(spins(CODE(x86_64, "\x48\x83\xc0\x01\x83\x3f\x00\x74\xf7")));
	/* add $1,%rdi; cmpb $0,(%rdi); jne */
	assert_false(spins(CODE(x86_64, "\x48\x83\xc7\x01\x80\x3f\x00\x75\xf7")));
	/* add (%rdi),%rax; cmpl $0,(%rsi); je */
	assert_false(spins(CODE(x86_64, "\x48\x03\x07\x83\x3e\x00\x74\xf8")));
	/* lock addl $1,(%rdi); cmpl $0,(%rsi); je */
	assert_false(spins(CODE(x86_64, "\xf0\x83\x07\x01\x83\x3e\x00\x74\xf7")));
	/* ldr x0, [x0]; cbnz x0 */
	assert_false(spins(CODE(arm64, "\x00\x00\x40\xf9\xe0\xff\xff\xb5")));
	/* add x2, x2, #1; ldar w1, [x0]; cmp w1, w3; b.ne */
	assert_false(spins(
		CODE(arm64, "\x42\x04\x00\x91\x01\xfc\xdf\x88\x3f\x00\x03\x6b\xa1\xff\xff\x54")));
}

static bool is_blind(struct decode_memo *memo, const char *code, size_t size, size_t offset)
{
	struct inspection seen = inspect(memo, code, size, offset);

	return seen.near && seen.pages[0] == UNKNOWN_PAGE;
}

TEST(a_gather_or_an_overwritten_index_leaves_an_unknown_page)
{
	/* vgatherdpd %ymm2,(%rsi,%xmm1,8),%ymm0; ret */
	assert_true(is_blind(CODE(x86_64, "\xc4\xe2\xed\x92\x04\xce\xc3"), 6));
	/* mov (%rsi,%rax,8),%rax; add %rax,%rdx; ret */
	assert_true(is_blind(CODE(x86_64, "\x48\x8b\x04\xc6\x48\x01\xc2\xc3"), 4));
	assert_false(is_blind(CODE(x86_64, "\x48\x8b\x04\xc6\x48\x01\xc2\xc3"), 0));
	/* ld1d, ld1w, st1d and st1w at [x1, z1] */
	assert_true(is_blind(CODE(arm64, "\x20\xc0\xe1\xc5"), 0));
	assert_true(is_blind(CODE(arm64, "\x20\x40\x61\x85"), 0));
	assert_true(is_blind(CODE(arm64, "\x20\xa0\xa1\xe5"), 0));
	assert_true(is_blind(CODE(arm64, "\x20\xc0\x61\xe5"), 0));
	/* ld1rd, ldr, st1d and str at [x1] */
	assert_false(is_blind(CODE(arm64, "\x20\xe0\xc0\x85"), 0));
	assert_false(is_blind(CODE(arm64, "\x20\x40\x80\x85"), 0));
	assert_false(is_blind(CODE(arm64, "\x20\xe0\xe0\xe5"), 0));
	assert_false(is_blind(CODE(arm64, "\x20\x40\x80\xe5"), 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loop_that_only_tests_memory_spins),
		cmocka_unit_test(a_loop_that_gets_anywhere_does_not),
		cmocka_unit_test(a_gather_or_an_overwritten_index_leaves_an_unknown_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
