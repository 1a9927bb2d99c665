/*
 * arm64 instructions, through Capstone. Its record of which operands are written is wrong for many
 * aliases (it has cmp write its first), so that is worked out here.
 */
#include <stdlib.h>
#include <string.h>

#include <capstone/capstone.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/decode/arm64_groups.h"
#include "capture/decode/instruction.h"

#define WORD_BYTES 4
#define FRAME_POINTER 29
#define CACHE_BITS 12
#define ADRP_PAGE_MASK (~0xfffULL)

/* The word as if it lay at address 0. All zeroes is right for word 0, which is no instruction. */
struct cached {
	uint32_t word;
	bool valid;
	struct instruction instruction;
};

/* Capstone formats text and allocates on every call, and samples meet the same loops again. */
static struct cached cache[1 << CACHE_BITS];

static bool is_load_or_store(uint32_t word)
{
	return (word & 0x0a000000) == 0x08000000;
}

static bool is_literal_load(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

static bool is_simd_or_float(uint32_t word)
{
	return (word & 0x0e000000) == 0x0e000000;
}

static bool is_scalar_simd_or_float(uint32_t word)
{
	return (word & 0x1e000000) == 0x1e000000;
}

static bool is_plain_float(uint32_t word)
{
	return (word & 0x5e000000) == 0x1e000000;
}

static bool is_adr_or_adrp(uint32_t word)
{
	return (word & 0x1f000000) == 0x10000000;
}

static bool is_direct_branch(uint32_t word)
{
	return (word & 0x5c000000) == 0x14000000 || (word & 0xfe000000) == 0x54000000;
}

static bool starts_with(const cs_insn *decoded, const char *stem)
{
	return strncmp(decoded->mnemonic, stem, strlen(stem)) == 0;
}

static bool is_narrow(arm64_reg name)
{
	return (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) || name == ARM64_REG_WSP ||
	       name == ARM64_REG_WZR;
}

/* The zero register is none. */
static int8_t register_number(arm64_reg name)
{
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return name - ARM64_REG_X0;
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return name - ARM64_REG_W0;
	if (name == ARM64_REG_X29)
		return FRAME_POINTER;
	if (name == ARM64_REG_X30)
		return ARM64_LINK_REGISTER;
	return name == ARM64_REG_SP || name == ARM64_REG_WSP ? ARM64_STACK_POINTER : NO_REGISTER;
}

static int8_t general_register(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG ? register_number(operand->reg) : NO_REGISTER;
}

static bool is_zero_register(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG &&
	       (operand->reg == ARM64_REG_XZR || operand->reg == ARM64_REG_WZR);
}

static uint32_t register_bit(int8_t number)
{
	return number == NO_REGISTER ? 0 : 1U << number;
}

static struct memory_operand sum(int8_t base, int64_t displacement)
{
	return (struct memory_operand){base, NO_REGISTER, .displacement = displacement};
}

/* False where execution simply goes on. */
static bool describe_flow(const cs_insn *decoded, uint32_t word, struct instruction *out)
{
	const cs_arm64 *detail = &decoded->detail->arm64;

	if (is_direct_branch(word)) {
		bool always = detail->cc == ARM64_CC_INVALID || detail->cc >= ARM64_CC_AL;

		out->target = detail->operands[detail->op_count - 1].imm;
		if (decoded->id == ARM64_INS_BL)
			out->flow = FLOW_CALL;
		else
			out->flow = decoded->id == ARM64_INS_B && always ? FLOW_JUMP : FLOW_BRANCH;
	} else if ((word & 0xfc000000) == 0xd4000000 && (word & 0x03000000) != 0x01000000) {
		/* Exceptions and branches to a register, but not the system group between them. */
		out->flow = starts_with(decoded, "blr") ? FLOW_CALL : FLOW_LEAVE;
	}
	if (out->flow == FLOW_CALL)
		out->written_registers = register_bit(ARM64_LINK_REGISTER);
	if (decoded->id == ARM64_INS_SVC)
		out->written_registers = register_bit(0);
	return out->flow != FLOW_NEXT;
}

/* With fabs and fneg, which are logic on x86-64, and which scalar code applies to vectors. */
static bool only_moves_bits(const cs_insn *decoded)
{
	static const char *const stems[] = {
		"and",	 "bcax", "bic",	 "bif", "bit", "bsl",  "dup", "eor", "ext", "fabs",
		"fcsel", "fmov", "fneg", "ins", "mov", "mvn",  "not", "orn", "orr", "rbit",
		"rev",	 "smov", "tbl",	 "tbx", "trn", "umov", "uzp", "xtn", "zip"};

	for (size_t i = 0; i < COUNT_OF(stems); i++)
		if (starts_with(decoded, stems[i]))
			return true;
	return false;
}

static const char *cryptographic_set(const cs_insn *decoded)
{
	if (starts_with(decoded, "aes"))
		return "aes";
	if (starts_with(decoded, "sha1"))
		return "sha1";
	if (starts_with(decoded, "sha256"))
		return "sha2";
	if (starts_with(decoded, "pmull") && decoded->detail->arm64.operands[0].vas == ARM64_VAS_1Q)
		return "pmull";
	return NULL;
}

/* The widest operand counts, since widening and narrowing forms mix both. */
static uint16_t vector_bits(const cs_arm64 *detail)
{
	for (int i = 0; i < detail->op_count; i++) {
		arm64_vas arrangement = detail->operands[i].vas;

		if (arrangement == ARM64_VAS_16B || arrangement == ARM64_VAS_8H ||
		    arrangement == ARM64_VAS_4S || arrangement == ARM64_VAS_2D)
			return 128;
	}
	return 64;
}

static void describe_simd_or_float(const cs_insn *decoded, uint32_t word, struct instruction *out)
{
	out->instruction_set = cryptographic_set(decoded);
	if (out->instruction_set)
		return;
	out->instruction_set = is_plain_float(word) ? "fp" : "asimd";
	if (only_moves_bits(decoded))
		return;
	if (!is_scalar_simd_or_float(word)) {
		out->action = ACTION_VECTOR;
		out->vector_bits = vector_bits(&decoded->detail->arm64);
	} else if (starts_with(decoded, "f") || strstr(decoded->mnemonic, "cvt")) {
		out->action = ACTION_SCALAR_FLOAT;
	}
}

static struct memory_operand address_of(const cs_arm64_op *operand)
{
	struct memory_operand address = sum(register_number(operand->mem.base), operand->mem.disp);

	address.index = register_number(operand->mem.index);
	if (address.index != NO_REGISTER) {
		address.shift = operand->shift.value;
		/* uxtw too, which is the same for an index below 2^31. */
		address.index_is_32_bits = is_narrow(operand->mem.index);
	}
	return address;
}

/* `step` is the operand that follows the address when it is post-indexed, else NULL. */
static void describe_write_back(const cs_insn *decoded, const cs_arm64_op *step,
				struct instruction *out)
{
	struct memory_operand value = out->operands[0];
	uint32_t base_bit = register_bit(value.base);
	const char *printed_step = strstr(decoded->op_str, "], #");

	if (step && step->type == ARM64_OP_IMM)
		value.displacement = step->imm;
	else if (step)
		value.index = general_register(step);
	else if (printed_step) /* Capstone 5 has that of a single-lane access only in the text. */
		value.displacement = strtol(strchr(printed_step, '#') + 1, NULL, 0);
	/* A load into its own base leaves it unpredictable. */
	if (!(out->written_registers & base_bit))
		out->assignment = (struct register_assignment){value.base, value};
	out->written_registers |= base_bit;
}

/* Of a pair or a single register. The forms for structures and lanes are left unknown. */
static uint8_t bytes_moved(uint32_t word)
{
	unsigned size = word >> 30;
	bool is_vector = word & 0x04000000;

	if ((word & 0x38000000) == 0x28000000)
		return 2 * (is_vector ? 4 << size : 4 << size / 2);
	if ((word & 0x38000000) == 0x38000000)
		return is_vector && word & 0x00800000 ? 16 : 1 << size;
	return is_vector ? 0 : 1 << size;
}

static void describe_access(const cs_insn *decoded, uint32_t word, struct instruction *out)
{
	const cs_arm64_op *data = decoded->detail->arm64.operands;
	int8_t number = general_register(data);

	out->operand_bytes = bytes_moved(word);
	/* An exclusive load is the first half of an atomic update. */
	out->is_atomic = (word & 0x3f800000) == 0x08000000;
	out->is_store = starts_with(decoded, "st") || out->is_atomic;
	out->is_load = !out->is_store || out->is_atomic;
	if ((word & 0x38000000) == 0x38000000 && number != NO_REGISTER && out->operand_bytes >= 4)
		out->arithmetic = (struct arithmetic){
			.operation = INTEGER_COPY,
			.is_32_bits = out->operand_bytes == 4,
			.destination = out->is_store ? IN_MEMORY : number,
			.left = NO_REGISTER,
			.addend = NO_REGISTER,
			.right = sum(out->is_store ? number : IN_MEMORY, 0),
		};
}

static void describe_load_or_store(const cs_insn *decoded, uint32_t word, struct instruction *out)
{
	const cs_arm64 *detail = &decoded->detail->arm64;
	const cs_arm64_op *operand = detail->operands, *end = operand + detail->op_count;
	bool stores = starts_with(decoded, "st");

	if (starts_with(decoded, "prf"))
		return;
	if (word & 0x04000000)
		out->instruction_set = (word & 0x30000000) ? "fp" : "asimd";
	/* An exclusive store reports whether it took place. */
	if (starts_with(decoded, "stx") || starts_with(decoded, "stlx"))
		out->written_registers = register_bit(general_register(operand));
	for (; operand < end && operand->type == ARM64_OP_REG; operand++)
		if (!stores)
			out->written_registers |= register_bit(general_register(operand));

	if (is_literal_load(word)) {
		out->operands[out->operand_count++] = sum(NO_REGISTER, end[-1].imm);
	} else if (operand < end && operand->type == ARM64_OP_MEM) {
		const cs_arm64_op *step = operand + 1 < end ? operand + 1 : NULL;

		out->operands[out->operand_count++] = address_of(operand);
		describe_access(decoded, word, out);
		if (step || detail->writeback)
			describe_write_back(decoded, step, out);
	}
}

static bool writes_first_operand(const cs_insn *decoded)
{
	switch (decoded->id) {
	case ARM64_INS_CCMN:
	case ARM64_INS_CCMP:
	case ARM64_INS_CMN:
	case ARM64_INS_CMP:
	case ARM64_INS_TST:
		return false;
	default:
		return decoded->detail->arm64.op_count > 0;
	}
}

/* Adds an immediate or a scaled register to `value`, or fails where that would not be exact. */
static bool add_term(const cs_arm64_op *term, bool whole, struct memory_operand *value)
{
	if (term->shift.type != ARM64_SFT_INVALID && term->shift.type != ARM64_SFT_LSL)
		return false;
	if (term->type == ARM64_OP_IMM) {
		value->displacement = (uint64_t)term->imm << term->shift.value;
		return true;
	}
	if (is_zero_register(term))
		return whole;
	value->index = general_register(term);
	value->shift = term->shift.value;
	value->index_is_32_bits = term->ext == ARM64_EXT_SXTW;
	return whole && (value->index_is_32_bits || !is_narrow(term->reg));
}

static bool find_constant(const cs_arm64_op *term, bool inverted, bool whole,
			  struct memory_operand *value)
{
	uint64_t constant = is_zero_register(term) ? 0 : (uint64_t)term->imm << term->shift.value;

	if (inverted)
		constant = ~constant;
	*value = sum(NO_REGISTER, whole ? constant : (uint32_t)constant);
	return term->type == ARM64_OP_IMM || is_zero_register(term);
}

/* The value that the first operand, a general register, takes. */
static bool find_value(const cs_insn *decoded, struct memory_operand *value)
{
	const cs_arm64_op *operands = decoded->detail->arm64.operands;
	const cs_arm64_op *second = &operands[1], *third = &operands[2];
	int8_t source = general_register(second);
	bool whole = !is_narrow(operands[0].reg);

	*value = sum(source, 0);
	/* By mnemonic, because Capstone 5 has ids of their own for adds and subs. */
	if (!strcmp(decoded->mnemonic, "add") || !strcmp(decoded->mnemonic, "adds"))
		return add_term(third, whole, value);
	if (!strcmp(decoded->mnemonic, "sub") || !strcmp(decoded->mnemonic, "subs")) {
		if (third->type != ARM64_OP_IMM)
			return false;
		value->displacement = -(third->imm << third->shift.value);
		return true;
	}

	switch (decoded->id) {
	case ARM64_INS_ADR:
	case ARM64_INS_ADRP:
	case ARM64_INS_MOVZ:
		return find_constant(second, false, whole, value);
	case ARM64_INS_MOVN:
		return find_constant(second, true, whole, value);
	case ARM64_INS_MOV:
		return source == NO_REGISTER ? find_constant(second, false, whole, value) : whole;
	case ARM64_INS_ORR:
		return is_zero_register(second) && find_constant(third, false, whole, value);
	case ARM64_INS_LSL:
		*value = (struct memory_operand){NO_REGISTER, source, .shift = third->imm};
		return whole && source != NO_REGISTER && third->type == ARM64_OP_IMM;
	case ARM64_INS_SXTW:
		*value = (struct memory_operand){NO_REGISTER, source, .index_is_32_bits = true};
		return source != NO_REGISTER;
	case ARM64_INS_SBFIZ:
		*value = (struct memory_operand){NO_REGISTER, source, third->imm, true, 0};
		return whole && source != NO_REGISTER && operands[3].imm == 32;
	default:
		return false;
	}
}

static enum integer_operation integer_operation_of(const cs_insn *decoded)
{
	if (text_is_in(decoded->mnemonic, NAME_LIST("add", "adds")))
		return INTEGER_ADD;
	if (text_is_in(decoded->mnemonic, NAME_LIST("cmp", "sub", "subs")))
		return INTEGER_SUBTRACT;
	if (text_is_in(decoded->mnemonic,
		       NAME_LIST("lsl", "madd", "mul", "smaddl", "smull", "umaddl", "umull")))
		return INTEGER_MULTIPLY;
	return text_is_in(decoded->mnemonic, NAME_LIST("mov")) ? INTEGER_COPY : INTEGER_NONE;
}

static void describe_arithmetic(const cs_insn *decoded, int8_t destination, struct instruction *out)
{
	const cs_arm64 *detail = &decoded->detail->arm64;
	enum integer_operation operation = integer_operation_of(decoded);
	/* The first operand is the result, except in a comparison. */
	int right_at = detail->op_count > 2 ? 2 : 1;
	const cs_arm64_op *operands = detail->operands, *right = &operands[right_at];
	struct arithmetic result = {
		.operation = operation,
		.is_32_bits = is_narrow(operands->reg),
		.destination = destination,
		.left = general_register(right - 1),
		.addend = detail->op_count > 3 ? general_register(right + 1) : NO_REGISTER,
		.right = {.base = NO_REGISTER,
			  .index = general_register(right),
			  .shift = right->shift.value},
	};

	if (!operation || detail->op_count < 2 || result.left == NO_REGISTER ||
	    (right->shift.type != ARM64_SFT_INVALID && right->shift.type != ARM64_SFT_LSL))
		return;
	if (right->type == ARM64_OP_IMM && operation != INTEGER_COPY)
		result.right =
			sum(NO_REGISTER, starts_with(decoded, "lsl")
						 ? 1ULL << right->imm % 64
						 : (uint64_t)right->imm << right->shift.value);
	else if (result.right.index == NO_REGISTER || starts_with(decoded, "lsl"))
		return;
	else
		result.right.index_is_32_bits = is_narrow(right->reg);
	out->arithmetic = result;
}

static void describe_data_processing(const cs_insn *decoded, uint32_t word, struct instruction *out)
{
	int8_t destination = writes_first_operand(decoded)
				     ? general_register(decoded->detail->arm64.operands)
				     : NO_REGISTER;
	struct memory_operand value;

	out->written_registers = register_bit(destination);
	if (is_simd_or_float(word))
		describe_simd_or_float(decoded, word, out);
	else if (decoded->id == ARM64_INS_ISB)
		out->action = ACTION_SPIN;
	else if (starts_with(decoded, "crc32"))
		out->instruction_set = "crc32";
	else if ((word & ~0x1fU) == 0xd50b7420 && (word & 0x1f) != 31) /* dc zva, as in memset */
		out->operands[out->operand_count++] = sum(word & 0x1f, 0);
	else if (destination != NO_REGISTER && find_value(decoded, &value))
		out->assignment = (struct register_assignment){destination, value};
	if (!is_simd_or_float(word))
		describe_arithmetic(decoded, destination, out);
}

static enum effect effect_of(const cs_insn *decoded, const struct instruction *out)
{
	static const char *const tests[] = {"and", "cbnz", "cbz", "ccmp", "cmn",
					    "cmp", "tbnz", "tbz", "tst"};
	static const char *const copies[] = {"dmb", "ld", "mov", "nop", "sxt", "uxt"};

	if (out->instruction_set)
		return EFFECT_ANY;
	for (size_t i = 0; i < COUNT_OF(tests); i++)
		if (starts_with(decoded, tests[i]))
			return EFFECT_TEST;
	for (size_t i = 0; i < COUNT_OF(copies); i++)
		if (starts_with(decoded, copies[i]))
			return EFFECT_COPY;
	return out->flow == FLOW_NEXT ? EFFECT_ANY : EFFECT_COPY;
}

static void describe_effect(const cs_insn *decoded, struct instruction *out)
{
	const cs_arm64 *detail = &decoded->detail->arm64;

	out->effect = effect_of(decoded, out);
	/* The first operand is the result, where there is one. */
	for (int i = out->written_registers != 0; i < detail->op_count && !out->operand_count; i++)
		out->compared_registers |= register_bit(general_register(&detail->operands[i]));
}

/* The result lasts until the next call. NULL also if Capstone was built without arm64. */
static const cs_insn *disassemble(const uint8_t *code)
{
	static csh handle;
	static cs_insn *decoded;
	size_t size = WORD_BYTES;
	uint64_t address = 0;

	if (!decoded) {
		if (cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
			return NULL;
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoded = alloc_checked(cs_malloc(handle));
	}
	return cs_disasm_iter(handle, &code, &size, &address, decoded) ? decoded : NULL;
}

static bool describe(const uint8_t *code, uint32_t word, struct instruction *out)
{
	const cs_insn *decoded;

	*out = (struct instruction){.length = WORD_BYTES, .assignment.destination = NO_REGISTER};
	/* udf, SME, copy and set instructions: only Capstone 5 has them, with other rules. */
	if ((word & 0x1e000000) == 0 || (word & 0x3b200c00) == 0x19000400)
		return false;
	if (arm64_describe_extension(word, out))
		return true;
	decoded = disassemble(code);
	if (!decoded)
		return arm64_describe_unknown_simd(word, out);

	if (is_load_or_store(word))
		describe_load_or_store(decoded, word, out);
	else if (!describe_flow(decoded, word, out))
		describe_data_processing(decoded, word, out);
	describe_effect(decoded, out);
	return true;
}

static void relocate(uint32_t word, uint64_t address, struct instruction *out)
{
	int64_t *value = &out->assignment.source.displacement;

	if (is_direct_branch(word))
		out->target += address;
	else if (is_literal_load(word) && out->operand_count)
		out->operands[0].displacement = address + out->operands[0].displacement;
	else if (is_adr_or_adrp(word))
		*value = (word >> 31 ? address & ADRP_PAGE_MASK : address) + *value;
}

static bool decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *out)
{
	struct cached *entry;
	uint32_t word;

	if (size < WORD_BYTES)
		return false;
	word = code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
	/* Fibonacci hashing, so that every field of the word has a say in the slot. */
	entry = &cache[word * 0x9e3779b1U >> (32 - CACHE_BITS)];
	if (entry->word != word) {
		entry->word = word;
		entry->valid = describe(code, word, &entry->instruction);
	}
	if (!entry->valid)
		return false;
	*out = entry->instruction;
	relocate(word, address, out);
	return true;
}

const struct decoder arm64_decoder = {
	.architecture = "aarch64",
	.alignment = WORD_BYTES,
	.stack_pointer = ARM64_STACK_POINTER,
	.frame_pointer = FRAME_POINTER,
	.decode = decode,
};
