/* Steps that only the core limits. */
#include "work.h"

#define SCALAR_STEPS 20000
#define CHAINS 8 /* enough independent sums to hide the latency of a multiply-add */
#define VECTOR_DATA_BYTES (8 * KIB)
#define VECTOR_PASSES 1000
#define UNVECTORIZED_ITEMS 8192

void step_compute(struct call *call)
{
	tally_add("operations", compute_until(call->deadline_s));
}

void step_scalar(struct call *call)
{
	double first = 1, second = 2, third = 3, fourth = 5;
	uint64_t rounds = 0;

	do {
		for (int step = 0; step < SCALAR_STEPS; step++) {
			first = first * 0.75 + 1;
			second = second * 0.75 + 1;
			third = third * 0.75 + 1;
			fourth = fourth * 0.75 + 1;
		}
		rounds++;
	} while (time_left(call));
	KEEP((long)(first + second + third + fourth));
	tally_add("flops", 8.0 * SCALAR_STEPS * rounds);
}

void step_unvectorized(struct call *call)
{
	static double from[UNVECTORIZED_ITEMS], to[UNVECTORIZED_ITEMS];

	do {
		for (int pass = 0; pass < VECTOR_PASSES; pass++) {
			__asm__ volatile("" : : "r"(from), "r"(to) : "memory");
			for (size_t i = 0; i < UNVECTORIZED_ITEMS; i++)
				to[i] = (from[i] * 0.75 + 1) * from[i] + 2;
		}
	} while (time_left(call));
}

/* A macro, because the width is part of the type. */
#define VECTOR_ROUND(bits, data)                                                                   \
	do {                                                                                       \
		typedef double vector __attribute__((vector_size((bits) / 8), may_alias));         \
		const vector *items = (const vector *)(data);                                      \
		vector sums[CHAINS] = {0};                                                         \
                                                                                                   \
		for (int pass = 0; pass < VECTOR_PASSES; pass++)                                   \
			for (size_t i = 0; i < VECTOR_DATA_BYTES / sizeof(vector); i += CHAINS) {  \
				sums[0] = sums[0] * 0.75 + items[i + 0];                           \
				sums[1] = sums[1] * 0.75 + items[i + 1];                           \
				sums[2] = sums[2] * 0.75 + items[i + 2];                           \
				sums[3] = sums[3] * 0.75 + items[i + 3];                           \
				sums[4] = sums[4] * 0.75 + items[i + 4];                           \
				sums[5] = sums[5] * 0.75 + items[i + 5];                           \
				sums[6] = sums[6] * 0.75 + items[i + 6];                           \
				sums[7] = sums[7] * 0.75 + items[i + 7];                           \
			}                                                                          \
		__asm__ volatile("" : : "m"(sums));                                                \
	} while (0)

typedef void vector_round(const double *data);

static void vector_round_128(const double *data)
{
	VECTOR_ROUND(128, data);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void vector_round_256(const double *data)
{
	VECTOR_ROUND(256, data);
}

__attribute__((target("avx512f"))) static void vector_round_512(const double *data)
{
	VECTOR_ROUND(512, data);
}
#endif

static vector_round *vector_round_find(size_t bits)
{
	if (bits == 128)
		return vector_round_128;
#ifdef __x86_64__
	if (bits == 256 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
		return vector_round_256;
	if (bits == 512 && __builtin_cpu_supports("avx512f"))
		return vector_round_512;
#endif
	errx(3, "this CPU has no %zu-bit vectors", bits);
}

void step_vector(struct call *call)
{
	static _Alignas(64) double data[VECTOR_DATA_BYTES / sizeof(double)];
	const size_t count = sizeof(data) / sizeof(*data);
	vector_round *run_round = vector_round_find(call->count);
	uint64_t rounds = 0;

	for (size_t i = 0; i < count; i++)
		data[i] = i + 1;
	do {
		run_round(data);
		rounds++;
	} while (time_left(call));
	tally_add("flops", 2.0 * count * VECTOR_PASSES * rounds);
}
