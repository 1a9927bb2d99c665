/* x86-64 instructions, through Zydis. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "base/alloc.h"
#include "capture/decode/instruction.h"
#include "capture/decode/x86_64_names.h"

enum {
	RAX = 0,
	RSP = 4,
	RBP = 5,
};

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next_address;
};

#define UNCLASSIFIED 0xff

static struct {
	bool ready;
	ZydisDecoder decoder;
	uint8_t operations[ZYDIS_MNEMONIC_MAX_VALUE + 1];
	const char *flags[ZYDIS_ISA_SET_MAX_VALUE + 1];
	int8_t numbers[ZYDIS_REGISTER_MAX_VALUE + 1];
} zydis;

static void prepare(void)
{
	ZydisDecoderInit(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	memset(zydis.operations, UNCLASSIFIED, sizeof(zydis.operations));
	for (size_t i = 0; i < COUNT_OF(zydis.flags); i++)
		zydis.flags[i] = x86_64_flag_of(ZydisISASetGetString(i));
	for (size_t i = 0; i < COUNT_OF(zydis.numbers); i++) {
		ZydisRegister whole =
			ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, i);

		zydis.numbers[i] = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64
					   ? ZydisRegisterGetId(whole)
					   : NO_REGISTER;
	}
	zydis.ready = true;
}

/* Classifying all mnemonics takes over a millisecond, and a job uses few. */
static enum instruction_action operation_of(ZydisMnemonic mnemonic)
{
	if (zydis.operations[mnemonic] == UNCLASSIFIED)
		zydis.operations[mnemonic] = x86_64_operation_of(ZydisMnemonicGetString(mnemonic));
	return zydis.operations[mnemonic];
}

static int8_t general_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? zydis.numbers[operand->reg.value]
							    : NO_REGISTER;
}

static bool same_register(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b)
{
	return a->type == ZYDIS_OPERAND_TYPE_REGISTER && b->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       a->reg.value == b->reg.value;
}

static void describe_flow(const struct decoded *decoded, struct instruction *out)
{
	const ZydisDecodedOperand *first = &decoded->operands[0];
	bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;

	if (direct)
		out->target = decoded->next_address + first->imm.value.u;

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		out->flow = FLOW_CALL;
		return;
	case ZYDIS_MNEMONIC_JMP:
		out->flow = direct ? FLOW_JUMP : FLOW_LEAVE;
		return;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		out->flow = FLOW_LEAVE;
		return;
	default:
		break;
	}

	switch (decoded->instruction.meta.category) {
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
		out->flow = FLOW_LEAVE;
		break;
	default:
		out->flow = direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

/* Comparing a register with itself is how any code, scalar too, loads all ones. */
static bool loads_all_ones(const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_PCMPEQB:
	case ZYDIS_MNEMONIC_PCMPEQW:
	case ZYDIS_MNEMONIC_PCMPEQD:
		return same_register(&operands[0], &operands[1]);
	case ZYDIS_MNEMONIC_VPCMPEQB:
	case ZYDIS_MNEMONIC_VPCMPEQW:
	case ZYDIS_MNEMONIC_VPCMPEQD:
		return same_register(&operands[1], &operands[2]);
	default:
		return false;
	}
}

static uint16_t vector_bits(const struct decoded *decoded)
{
	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_AMX_TILE)
		return 0;
	if (decoded->instruction.avx.vector_length)
		return decoded->instruction.avx.vector_length;
	for (int i = 0; i < decoded->instruction.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_XMM)
			return 128;
	}
	return 64;
}

static void describe_action(const struct decoded *decoded, struct instruction *out)
{
	/* The comparison of strings shares its mnemonic, cmpsd, with that of doubles. */
	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP ||
	    loads_all_ones(decoded))
		return;
	out->action = operation_of(decoded->instruction.mnemonic);
	if (out->action == ACTION_VECTOR)
		out->vector_bits = vector_bits(decoded);
}

static const char *instruction_set(const ZydisDecodedInstruction *instruction)
{
	/* Compilers emit it for any processor, because an older one runs it as bsf. */
	if (instruction->mnemonic == ZYDIS_MNEMONIC_TZCNT)
		return NULL;
	/* Zydis files fcomi under the Pentium Pro's integer set. */
	if (instruction->meta.isa_ext == ZYDIS_ISA_EXT_X87)
		return "fpu";
	return zydis.flags[instruction->meta.isa_set];
}

static struct memory_operand address_of(const struct decoded *decoded,
					const ZydisDecodedOperandMem *memory)
{
	struct memory_operand address = {
		.base = zydis.numbers[memory->base],
		.index = zydis.numbers[memory->index],
		.displacement = memory->disp.value,
	};

	if (memory->base == ZYDIS_REGISTER_RIP)
		address.displacement = decoded->next_address + memory->disp.value;
	/* A tile's index is the stride from row to row. */
	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_AMX_TILE)
		address.index = NO_REGISTER;
	if (address.index != NO_REGISTER && memory->scale)
		address.shift = __builtin_ctz(memory->scale);
	return address;
}

static bool has_usable_addresses(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CLDEMOTE:
	case ZYDIS_CATEGORY_MPX:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
	case ZYDIS_CATEGORY_WIDENOP:
		return false;
	default:
		/* An operand cannot express a sum that wraps at 32 bits, or xlat's byte index. */
		return instruction->address_width == 64 &&
		       instruction->mnemonic != ZYDIS_MNEMONIC_XLAT &&
		       instruction->meta.isa_set != ZYDIS_ISA_SET_AVX512PF_512;
	}
}

static bool is_data(const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    (memory->type != ZYDIS_MEMOP_TYPE_MEM && memory->type != ZYDIS_MEMOP_TYPE_VSIB))
		return false;
	if (memory->segment == ZYDIS_REGISTER_SS)
		return operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	return memory->segment != ZYDIS_REGISTER_FS && memory->segment != ZYDIS_REGISTER_GS;
}

static void describe_access(const struct decoded *decoded, const ZydisDecodedOperand *operand,
			    struct instruction *out)
{
	out->operand_bytes = operand->size / 8 > UINT8_MAX ? 0 : operand->size / 8;
	out->is_load = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	out->is_store = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	out->is_atomic = decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
			 decoded->instruction.mnemonic == ZYDIS_MNEMONIC_XCHG;
}

static void describe_operands(const struct decoded *decoded, struct instruction *out)
{
	out->is_prefetch = decoded->instruction.meta.category == ZYDIS_CATEGORY_PREFETCH;
	if (!has_usable_addresses(&decoded->instruction))
		return;
	for (int i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (!is_data(operand) || out->operand_count == COUNT_OF(out->operands))
			continue;
		if (!out->operand_count)
			describe_access(decoded, operand, out);
		out->operands[out->operand_count++] = address_of(decoded, &operand->mem);
		out->is_gather |= operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
	}
}

/* Compilers write a fence as `lock or $0, (%rsp)`, which is quicker than mfence. */
static bool changes_nothing(const struct decoded *decoded)
{
	return decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK &&
	       decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	       !decoded->operands[1].imm.value.u;
}

static enum effect effect_of(const struct decoded *decoded)
{
	bool is_to_register = general_register(&decoded->operands[0]) != NO_REGISTER;

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_CMPXCHG:
	case ZYDIS_MNEMONIC_TEST:
		return EFFECT_TEST;
	case ZYDIS_MNEMONIC_AND:
		return is_to_register ? EFFECT_TEST : EFFECT_ANY;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVZX:
		return is_to_register ? EFFECT_COPY : EFFECT_ANY;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_OR:
		return changes_nothing(decoded) ? EFFECT_COPY : EFFECT_ANY;
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_XCHG:
		return EFFECT_COPY;
	default:
		return decoded->instruction.meta.branch_type ? EFFECT_COPY : EFFECT_ANY;
	}
}

static void describe_effect(const struct decoded *decoded, struct instruction *out)
{
	out->effect = effect_of(decoded);
	for (int i = 0; i < decoded->instruction.operand_count && out->effect; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (general_register(operand) != NO_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			out->compared_registers |= 1U << general_register(operand);
	}
}

static uint32_t written_registers(const struct decoded *decoded)
{
	ZydisInstructionCategory category = decoded->instruction.meta.category;
	uint32_t written = category == ZYDIS_CATEGORY_SYSCALL ? 1U << RAX : 0;

	for (int i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		int8_t number = general_register(operand);

		if (number != NO_REGISTER && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			written |= 1U << number;
		/* Zydis 4.0 does not list the pointers that cmps and scas advance. */
		if (category == ZYDIS_CATEGORY_STRINGOP &&
		    operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			written |= 1U << zydis.numbers[operand->mem.base];
	}
	return written;
}

static struct memory_operand sum(int8_t base, int64_t displacement)
{
	return (struct memory_operand){base, NO_REGISTER, .displacement = displacement};
}

/* The value that the first operand, a general register of 32 or 64 bits, takes. */
static bool find_value(const struct decoded *decoded, struct memory_operand *value)
{
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
	int8_t self = general_register(first), other = general_register(second);
	bool constant = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE, whole = first->size == 64;
	uint64_t immediate = constant ? second->imm.value.u : 0;

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		*value = sum(other, whole ? immediate : (uint32_t)immediate);
		return constant || (whole && other != NO_REGISTER);
	case ZYDIS_MNEMONIC_CDQE:
	case ZYDIS_MNEMONIC_MOVSXD:
		*value = (struct memory_operand){NO_REGISTER, other, .index_is_32_bits = true};
		return whole && other != NO_REGISTER;
	case ZYDIS_MNEMONIC_LEA:
		*value = address_of(decoded, &second->mem);
		/* The narrow form counts only as the step of an index. */
		return decoded->instruction.address_width == 64 &&
		       (whole || (value->base != NO_REGISTER && value->index == NO_REGISTER));
	case ZYDIS_MNEMONIC_ADD:
		*value = (struct memory_operand){self, other, .displacement = immediate};
		return constant || (whole && other != NO_REGISTER);
	case ZYDIS_MNEMONIC_SUB:
		*value = sum(self, -immediate);
		return constant;
	case ZYDIS_MNEMONIC_INC:
		*value = sum(self, 1);
		return true;
	case ZYDIS_MNEMONIC_DEC:
		*value = sum(self, -1);
		return true;
	case ZYDIS_MNEMONIC_SHL:
		*value = (struct memory_operand){NO_REGISTER, self, .shift = immediate % 64};
		return whole && constant;
	case ZYDIS_MNEMONIC_XOR:
		*value = sum(NO_REGISTER, 0);
		return same_register(first, second);
	default:
		return false;
	}
}

static void describe_assignment(const struct decoded *decoded, struct instruction *out)
{
	const ZydisDecodedOperand *first = &decoded->operands[0];
	int8_t destination = general_register(first);
	int slot_bytes = decoded->instruction.operand_width / 8;
	struct memory_operand value;

	if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH)
		out->assignment = (struct register_assignment){RSP, sum(RSP, -slot_bytes)};
	else if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_POP && destination != RSP)
		out->assignment = (struct register_assignment){RSP, sum(RSP, slot_bytes)};
	else if (destination != NO_REGISTER && first->size >= 32 && find_value(decoded, &value))
		out->assignment = (struct register_assignment){destination, value};
}

/* A general register, IN_MEMORY, or else none. */
static int8_t place_of(const ZydisDecodedOperand *operand, const struct instruction *out)
{
	return is_data(operand) && out->operand_count ? IN_MEMORY : general_register(operand);
}

static enum integer_operation integer_operation_of(const struct decoded *decoded)
{
	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
		return INTEGER_COPY;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_INC:
		return INTEGER_ADD;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_SUB:
		return INTEGER_SUBTRACT;
	case ZYDIS_MNEMONIC_IMUL:
		return decoded->instruction.operand_count_visible > 1 ? INTEGER_MULTIPLY
								      : INTEGER_NONE;
	case ZYDIS_MNEMONIC_SHL:
		return decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? INTEGER_MULTIPLY
										 : INTEGER_NONE;
	default:
		return INTEGER_NONE;
	}
}

static void describe_arithmetic(const struct decoded *decoded, struct instruction *out)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	enum integer_operation operation = integer_operation_of(decoded);
	int count = decoded->instruction.operand_count_visible;
	const ZydisDecodedOperand *first = decoded->operands;

	if (!operation || first->size < 32 || place_of(first, out) == NO_REGISTER)
		return;

	const ZydisDecodedOperand *last = &first[count - 1];
	struct arithmetic result = {
		.operation = operation,
		.is_32_bits = first->size == 32 || mnemonic == ZYDIS_MNEMONIC_MOVSXD,
		.destination = mnemonic == ZYDIS_MNEMONIC_CMP ? NO_REGISTER : place_of(first, out),
		.left = place_of(count == 3 ? first + 1 : first, out),
		.addend = NO_REGISTER,
		.right = sum(place_of(last, out), 0),
	};

	if (count == 1)
		result.right = sum(NO_REGISTER, 1);
	else if (mnemonic == ZYDIS_MNEMONIC_LEA)
		result.right = address_of(decoded, &last->mem);
	else if (mnemonic == ZYDIS_MNEMONIC_SHL)
		result.right.displacement = 1ULL << last->imm.value.u % 64;
	else if (last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		result.right.displacement = last->imm.value.s;
	else if (result.right.base == NO_REGISTER)
		return;
	if (result.left != NO_REGISTER)
		out->arithmetic = result;
}

/* Zydis also decodes the Knights Corner coprocessor's encodings, which no host runs. */
static bool is_for_coprocessor(const ZydisDecodedInstruction *instruction)
{
	ZydisISAExt extension = instruction->meta.isa_ext;

	return extension == ZYDIS_ISA_EXT_KNC || extension == ZYDIS_ISA_EXT_KNCE ||
	       extension == ZYDIS_ISA_EXT_KNCV;
}

static bool decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *out)
{
	struct decoded decoded;

	if (!zydis.ready)
		prepare();
	/* This also zeroes the operands that the instruction lacks. */
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis.decoder, code, size, &decoded.instruction,
						 decoded.operands)) ||
	    is_for_coprocessor(&decoded.instruction))
		return false;
	decoded.next_address = address + decoded.instruction.length;

	*out = (struct instruction){
		.length = decoded.instruction.length,
		.instruction_set = instruction_set(&decoded.instruction),
		.written_registers = written_registers(&decoded),
		.assignment.destination = NO_REGISTER,
	};
	describe_flow(&decoded, out);
	describe_action(&decoded, out);
	describe_operands(&decoded, out);
	describe_assignment(&decoded, out);
	describe_arithmetic(&decoded, out);
	describe_effect(&decoded, out);
	return true;
}

const struct decoder x86_64_decoder = {
	.architecture = "x86_64",
	.alignment = 1,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.decode = decode,
};
