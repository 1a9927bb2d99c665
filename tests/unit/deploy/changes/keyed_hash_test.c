#include "unit.h"

#include "deploy/changes/keyed_hash.h"

/* The key and the messages count up from 0, as in the test vectors of SipHash's paper. */
TEST(the_hash_is_siphash)
{
	const uint64_t key[2] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
	const char message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};

	assert_int_equal(siphash(key, message, 0), 0x726fdb47dd0e0e31);
	assert_int_equal(siphash(key, message, 8), 0x93f5f5799a932462);
	assert_int_equal(siphash(key, message, 15), 0xa129ca6149be45e5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(the_hash_is_siphash)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
