#include "unit.h"

#include "base/alloc.h"
#include "capture/decode/memo.h"

#define BASE 0x400000
#define PAGE_BYTES 4096

static void assert_same_operand(const struct memory_operand *a, const struct memory_operand *b)
{
	assert_int_equal(a->base, b->base);
	assert_int_equal(a->index, b->index);
	assert_int_equal(a->displacement, b->displacement);
}

static void assert_as_decoded(struct decode_memo *memo, const uint8_t *code, size_t size,
			      uint64_t address)
{
	struct instruction fresh, recalled;
	bool is_instruction = memo->decoder->decode(code, size, address, &fresh);

	assert_int_equal(memo_decode(memo, code, size, address, &recalled), is_instruction);
	if (!is_instruction)
		return;
	assert_int_equal(recalled.length, fresh.length);
	assert_int_equal(recalled.flow, fresh.flow);
	assert_int_equal(recalled.target, fresh.target);
	assert_int_equal(recalled.action, fresh.action);
	assert_int_equal(recalled.written_registers, fresh.written_registers);
	assert_int_equal(recalled.operand_count, fresh.operand_count);
	for (int i = 0; i < fresh.operand_count; i++)
		assert_same_operand(&recalled.operands[i], &fresh.operands[i]);
	if (fresh.arithmetic.operation)
		assert_same_operand(&recalled.arithmetic.right, &fresh.arithmetic.right);
	assert_int_equal(recalled.assignment.destination, fresh.assignment.destination);
	if (fresh.assignment.destination != NO_REGISTER)
		assert_same_operand(&recalled.assignment.source, &fresh.assignment.source);
}

static void check_random_code(const struct decoder *decoder)
{
	AUTO_FREE struct decode_memo *memo = alloc_zeroed(1, sizeof(*memo));
	struct seed seed = {{4, 5, 6}};
	uint8_t code[MAX_INSTRUCTION_BYTES];

	memo->decoder = decoder;
	for (int round = 0; round < 30000; round++) {
		uint64_t address = BASE + random_below(&seed, 8) * 4;
		uint64_t moved = address + random_below(&seed, 1ULL << 34) * 2 * PAGE_BYTES;

		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = random_below(&seed, 256);
		assert_as_decoded(memo, code, sizeof(code), address);
		assert_as_decoded(memo, code, sizeof(code), moved);
		assert_as_decoded(memo, code, sizeof(code),
				  address + random_below(&seed, 1ULL << 34) * PAGE_BYTES);
		assert_as_decoded(memo, code, random_below(&seed, sizeof(code)), address);
		code[random_below(&seed, 6)]++;
		assert_as_decoded(memo, code, sizeof(code), address);
	}
}

TEST(code_that_is_moved_cut_short_or_changed_reads_as_it_would_afresh)
{
	check_random_code(&x86_64_decoder);
	check_random_code(&arm64_decoder);
}

static int decodings;

static bool count_decoding(const uint8_t *code, size_t size, uint64_t address,
			   struct instruction *out)
{
	decodings++;
	return x86_64_decoder.decode(code, size, address, out);
}

TEST(ranks_share_one_decoding)
{
	static const struct decoder counting = {"x86_64", 1, .decode = count_decoding};
	static const uint8_t load[] = {0xf2, 0x0f, 0x10, 0x06}; /* movsd (%rsi),%xmm0 */
	AUTO_FREE struct decode_memo *memo = alloc_zeroed(1, sizeof(*memo));
	struct instruction out;

	memo->decoder = &counting;
	for (uint64_t rank = 0; rank < 8; rank++)
		assert_true(memo_decode(memo, load, sizeof(load), BASE + rank * PAGE_BYTES, &out));
	assert_int_equal(decodings, 1);
}

TEST(code_that_refers_to_its_own_address_is_decoded_for_two_ranks)
{
	static const struct decoder counting = {"x86_64", 1, .decode = count_decoding};
	static const uint8_t load[] = {0x48, 0x8b, 0x05, 16, 0, 0, 0}; /* mov 16(%rip),%rax */
	AUTO_FREE struct decode_memo *memo = alloc_zeroed(1, sizeof(*memo));
	struct instruction out;

	memo->decoder = &counting;
	decodings = 0;
	for (uint64_t address = BASE; address < BASE + 8 * PAGE_BYTES; address += PAGE_BYTES) {
		assert_true(memo_decode(memo, load, sizeof(load), address, &out));
		assert_int_equal(out.operands->displacement, address + sizeof(load) + 16);
	}
	assert_int_equal(decodings, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_that_is_moved_cut_short_or_changed_reads_as_it_would_afresh),
		cmocka_unit_test(ranks_share_one_decoding),
		cmocka_unit_test(code_that_refers_to_its_own_address_is_decoded_for_two_ranks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
