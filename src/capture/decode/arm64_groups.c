#include "capture/decode/arm64_groups.h"

#include <string.h>

#include "base/alloc.h"

enum group_effect {
	NO_EFFECT,
	WRITES_RD = 1 << 0, /* bits 4:0, also where a load names its Rt */
	WRITES_RD_OR_SP = 1 << 1,
	WRITES_RS = 1 << 2, /* bits 20:16 */
	WRITES_RS_PAIR = 1 << 3,
	WRITES_X17 = 1 << 4,
	WRITES_LINK = 1 << 5,
	/* Any immediate offset is left out: most are multiples of the unknown vector length. */
	AT_BASE = 1 << 6,
	AT_INDEX_BY_MSZ = 1 << 7,
	AT_INDEX_BY_DTYPE = 1 << 8,
};

/* Within a table the first match counts, so exceptions come before their group. */
struct encoding_group {
	uint32_t mask, value;
	const char *instruction_set;
	enum instruction_action action;
	unsigned effects;
};

#define OTHER ACTION_OTHER
#define SCALAR ACTION_SCALAR_FLOAT
#define VECTOR ACTION_VECTOR

static const struct encoding_group EXTENSIONS[] = {
	/* SVE data processing */
	{0xff38e000, 0x04180000, "sve", OTHER, NO_EFFECT},	 /* predicated logic */
	{0xff30e000, 0x04102000, "sve", OTHER, NO_EFFECT},	 /* movprfx, logic reduction */
	{0xff20e000, 0x04202000, "sve", OTHER, NO_EFFECT},	 /* logic, mov */
	{0xff20f000, 0x04204000, "sve", OTHER, NO_EFFECT},	 /* index */
	{0xffa0f000, 0x04205000, "sve", OTHER, WRITES_RD_OR_SP}, /* addvl, addpl */
	{0xffa0f000, 0x04a05000, "sve", OTHER, WRITES_RD},	 /* rdvl */
	{0xff20fc00, 0x0420bc00, "sve", OTHER, NO_EFFECT},	 /* movprfx */
	{0xff20e000, 0x0420e000, "sve", OTHER, WRITES_RD},	 /* element count */
	{0xff000000, 0x04000000, "sve", VECTOR, NO_EFFECT},	 /* integer arithmetic */
	{0xff2ee000, 0x0520a000, "sve", OTHER, WRITES_RD},	 /* extract an element */
	{0xff000000, 0x05000000, "sve", OTHER, NO_EFFECT},	 /* permute, select, copy */
	{0xff000000, 0x24000000, "sve", VECTOR, NO_EFFECT},	 /* compare */
	{0xff204000, 0x25000000, "sve", VECTOR, NO_EFFECT},	 /* compare with immediate */
	{0xff20c000, 0x25208000, "sve", OTHER, WRITES_RD},	 /* predicate count */
	{0xff38c000, 0x2538c000, "sve", OTHER, NO_EFFECT},	 /* broadcast immediate */
	{0xff20c000, 0x2520c000, "sve", VECTOR, NO_EFFECT},	 /* arithmetic with immediate */
	{0xff000000, 0x25000000, "sve", OTHER, NO_EFFECT},	 /* predicates, while */
	{0xff80f800, 0x44800000, "sve", VECTOR, NO_EFFECT},	 /* dot product */
	{0xffe0fc00, 0x44807800, "svei8mm", VECTOR, NO_EFFECT},	 /* mixed-sign dot product */
	{0xffe0f800, 0x44a01800, "svei8mm", VECTOR, NO_EFFECT},	 /* the same, indexed */
	{0xff20fc00, 0x45009800, "svei8mm", VECTOR, NO_EFFECT},	 /* matrix multiply */
	{0xfe000000, 0x44000000, "sve2", VECTOR, NO_EFFECT},	 /* other integer arithmetic */
	{0xfe000000, 0x64000000, "sve", VECTOR, NO_EFFECT},	 /* floating point */

	/* SVE memory */
	{0xffc08000, 0x85c00000, "sve", OTHER, NO_EFFECT},	   /* contiguous prefetch */
	{0xbfa08000, 0x84200000, "sve", OTHER, NO_EFFECT},	   /* gather prefetch */
	{0xffe08000, 0xc4608000, "sve", OTHER, NO_EFFECT},	   /* the same, 64-bit offsets */
	{0xbe408000, 0x84008000, "sve", OTHER, NO_EFFECT},	   /* vector of bases, prefetch */
	{0xbe000000, 0x84000000, "sve", OTHER, AT_BASE},	   /* gather, broadcast, fill */
	{0xfe00c000, 0xa4004000, "sve", OTHER, AT_INDEX_BY_DTYPE}, /* contiguous load */
	{0xfe002000, 0xa4000000, "sve", OTHER, AT_INDEX_BY_MSZ},   /* structure, quadword load */
	{0xfe000000, 0xa4000000, "sve", OTHER, AT_BASE},	   /* load with immediate */
	{0xffc0e000, 0xe5804000, "sve", OTHER, AT_BASE},	   /* spill */
	{0xfe00c000, 0xe4004000, "sve", OTHER, AT_INDEX_BY_MSZ},   /* contiguous store */
	{0xfe00e000, 0xe4002000, "sve", OTHER, NO_EFFECT},	   /* vector of bases, streaming */
	{0xfe40e000, 0xe440a000, "sve", OTHER, NO_EFFECT},	   /* vector of bases */
	{0xfe000000, 0xe4000000, "sve", OTHER, AT_BASE},	   /* scatter, with immediate */

	/* Atomics */
	{0x3ffffc00, 0x38bfc000, "lrcpc", OTHER, AT_BASE | WRITES_RD},	 /* ldapr */
	{0x3f20fc00, 0x38208000, "atomics", OTHER, AT_BASE | WRITES_RD}, /* swp */
	{0x3f208c00, 0x38200000, "atomics", OTHER, AT_BASE | WRITES_RD}, /* ldadd and its kin */
	{0x3fa07c00, 0x08a07c00, "atomics", OTHER, AT_BASE | WRITES_RS}, /* cas */
	{0xbfa17c01, 0x08207c00, "atomics", OTHER, AT_BASE | WRITES_RS_PAIR}, /* casp */

	/* Scalar half precision */
	{0xffff7c00, 0x1ee24000, "fp", SCALAR, NO_EFFECT},   /* fcvt, which is in the base set */
	{0xfffffc00, 0x1ee04000, "fphp", OTHER, NO_EFFECT},  /* fmov */
	{0xffe01c00, 0x1ee01000, "fphp", OTHER, NO_EFFECT},  /* fmov of an immediate */
	{0xffe00c00, 0x1ee00c00, "fphp", OTHER, NO_EFFECT},  /* fcsel */
	{0x7ffefc00, 0x1ee60000, "fphp", OTHER, WRITES_RD},  /* fmov with a general register */
	{0x7fe0fc00, 0x1ee00000, "fphp", SCALAR, WRITES_RD}, /* integer conversion */
	{0x7fe00000, 0x1ec00000, "fphp", SCALAR, WRITES_RD}, /* fixed-point conversion */
	{0xfec00000, 0x1ec00000, "fphp", SCALAR, NO_EFFECT}, /* arithmetic */

	/* Hints, which a processor without their extension skips */
	{0xffffffff, 0xd503203f, NULL, ACTION_SPIN, NO_EFFECT}, /* yield */
	{0xffffffff, 0xd503205f, NULL, ACTION_SPIN, NO_EFFECT}, /* wfe */
	{0xffffffff, 0xd50320ff, NULL, OTHER, WRITES_LINK},	/* xpaclri */
	{0xffffff1f, 0xd503211f, NULL, OTHER, WRITES_X17},	/* pacia1716 and its kin */
	{0xffffff1f, 0xd503231f, NULL, OTHER, WRITES_LINK},	/* paciasp and its kin */
	{0xfffff01f, 0xd503201f, NULL, OTHER, NO_EFFECT},	/* nop, bti and the rest */
};

static const struct encoding_group UNKNOWN_SIMD[] = {
	{0x9e000000, 0x0e000000, "asimd", VECTOR, NO_EFFECT},
	{0xde000000, 0x5e000000, "asimd", SCALAR, NO_EFFECT},
	{0xff000000, 0xce000000, "asimd", OTHER, NO_EFFECT}, /* SHA-3, SHA-512, SM3, SM4 */
	{0xff000000, 0x1e000000, "fp", SCALAR, WRITES_RD},
};

static unsigned field(uint32_t word, unsigned lowest_bit, unsigned width)
{
	return (word >> lowest_bit) & ((1U << width) - 1);
}

static uint32_t written_registers(uint32_t word, unsigned effects)
{
	uint32_t rd = 1U << field(word, 0, 5), rs = 1U << field(word, 16, 5), written = 0;

	if (effects & WRITES_RD)
		written |= rd;
	if (effects & WRITES_RS)
		written |= rs;
	if (effects & WRITES_RS_PAIR)
		written |= rs | rs << 1;
	if (effects & WRITES_X17)
		written |= 1U << 17;
	if (effects & WRITES_LINK)
		written |= 1U << ARM64_LINK_REGISTER;
	/* In most fields, 31 is the zero register. */
	written &= ~(1U << ARM64_STACK_POINTER);
	return effects & WRITES_RD_OR_SP ? written | rd : written;
}

static struct memory_operand address_of(uint32_t word, unsigned effects)
{
	struct memory_operand address = {.base = field(word, 5, 5), .index = NO_REGISTER};
	unsigned index = field(word, 16, 5), msz = field(word, 23, 2);

	if ((effects & AT_BASE) || index == 31)
		return address;
	address.index = index;
	/* dtype is the sizes in memory and in the register, both inverted for a signed load. */
	address.shift = (effects & AT_INDEX_BY_DTYPE) && msz > field(word, 21, 2) ? 3 - msz : msz;
	return address;
}

static bool describe(const struct encoding_group *groups, size_t count, uint32_t word,
		     struct instruction *out)
{
	for (const struct encoding_group *group = groups; group < groups + count; group++) {
		if ((word & group->mask) != group->value)
			continue;
		out->action = group->action;
		out->instruction_set = group->instruction_set;
		out->written_registers = written_registers(word, group->effects);
		if (group->effects & (AT_BASE | AT_INDEX_BY_MSZ | AT_INDEX_BY_DTYPE))
			out->operands[out->operand_count++] = address_of(word, group->effects);
		return true;
	}
	return false;
}

/* Broadcasts and fills share a group with the gathers of 32-bit elements. */
static bool is_gather_or_scatter(uint32_t word, const struct instruction *out)
{
	unsigned form = field(word, 13, 3);

	switch (word & 0xfe000000) {
	case 0x84000000:
		return out->operand_count && (word & 0x00408000) != 0x00408000 &&
		       (word & 0xffc00000) != 0x85800000;
	case 0xc4000000:
		return out->operand_count;
	case 0xe4000000:
		return form == 1 || (form >= 4 && form <= 6);
	default:
		return false;
	}
}

bool arm64_describe_extension(uint32_t word, struct instruction *out)
{
	if (!describe(EXTENSIONS, COUNT_OF(EXTENSIONS), word, out))
		return false;
	out->is_gather = is_gather_or_scatter(word, out);
	if (!out->operand_count)
		return true;
	out->is_atomic = !strcmp(out->instruction_set, "atomics");
	out->is_store = out->is_atomic || (word & 0xfe000000) == 0xe4000000;
	out->is_load = out->is_atomic || !out->is_store;
	return true;
}

bool arm64_describe_unknown_simd(uint32_t word, struct instruction *out)
{
	if (!describe(UNKNOWN_SIMD, COUNT_OF(UNKNOWN_SIMD), word, out))
		return false;
	if (out->action == ACTION_VECTOR)
		out->vector_bits = field(word, 30, 1) ? 128 : 64;
	return true;
}
