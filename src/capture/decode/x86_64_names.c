/* Going by name covers the mnemonics that a later Zydis adds to a family, and builds with any. */
#include "capture/decode/x86_64_names.h"

#include <string.h>

#include "base/alloc.h"

/* Each list is of words separated by spaces. Stems lack the "v" of the VEX and EVEX forms. */
static const char X87_STEMS[] = "f2xm1 fabs fadd fchs fcom fcos fdiv fiadd ficom fidiv fild fimul "
				"fist fisub fmul fpatan fprem fptan frndint fscale fsin fsqrt fsub "
				"ftst fucom fxtract fyl2x";
static const char FLOAT_STEMS[] = "4f add cmp comi cvt div dp exp2 fcm fixupimm fm fnm fpclass "
				  "frcz getexp getmant hadd hsub max min mul range rcp reduce "
				  "rndscale round rsqrt scalef sqrt sub ucomi";
static const char PACKED_INTEGER_STEMS[] =
	"dbpsad mpsad p4dp pabs padd pavg pcmp pconflict pdp phadd phmin phsub plzcnt pmac pmadd "
	"pmax pmin pmul popcntb popcntd popcntq popcntw prol pror psad pshld pshrd psign psll psra "
	"psrl psub tdp";
static const char BYTE_SHIFT_STEMS[] = "pslldq psrldq";
static const char SPIN_STEMS[] = "mwaitx pause tpause umwait";
static const char SCALAR_ENDINGS[] = "sd sh ss 2si 2usi";
static const char PACKED_ENDINGS[] = "pd ph ps";

/*
 * The first row that matches up to an underscore or the end counts. Sets that lie in the space of
 * hints (CET, MPX, prefetches, pause) have no row: a processor without them skips them.
 */
static const struct {
	const char *zydis_set, *flag;
} FLAGS[] = {
	{"ADOX_ADCX", "adx"},
	{"AES", "aes"},
	{"AMD3DNOW", "3dnow"},
	{"AMX_BF16", "amx_bf16"},
	{"AMX_INT8", "amx_int8"},
	{"AMX", "amx_tile"},
	{"AVX2", "avx2"},
	{"AVX2GATHER", "avx2"},
	{"AVX512BW", "avx512bw"},
	{"AVX512CD", "avx512cd"},
	{"AVX512DQ", "avx512dq"},
	{"AVX512ER", "avx512er"},
	{"AVX512F_128N", "avx512f"},
	{"AVX512F_128", "avx512vl"},
	{"AVX512F_256", "avx512vl"},
	{"AVX512F", "avx512f"},
	{"AVX512PF", "avx512pf"},
	{"AVX512_4FMAPS", "avx512_4fmaps"},
	{"AVX512_4VNNIW", "avx512_4vnniw"},
	{"AVX512_BF16", "avx512_bf16"},
	{"AVX512_BITALG", "avx512_bitalg"},
	{"AVX512_FP16", "avx512_fp16"},
	{"AVX512_GFNI", "gfni"},
	{"AVX512_IFMA", "avx512ifma"},
	{"AVX512_VAES", "vaes"},
	{"AVX512_VBMI", "avx512vbmi"},
	{"AVX512_VBMI2", "avx512_vbmi2"},
	{"AVX512_VNNI", "avx512_vnni"},
	{"AVX512_VP2INTERSECT", "avx512_vp2intersect"},
	{"AVX512_VPCLMULQDQ", "vpclmulqdq"},
	{"AVX512_VPOPCNTDQ", "avx512_vpopcntdq"},
	{"AVXAES", "aes"},
	{"AVX_GFNI", "gfni"},
	{"AVX_VNNI", "avx_vnni"},
	{"AVX", "avx"},
	{"BMI1", "bmi1"},
	{"BMI2", "bmi2"},
	{"CLFLUSHOPT", "clflushopt"},
	{"CLWB", "clwb"},
	{"CLZERO", "clzero"},
	{"CMPXCHG16B", "cx16"},
	{"ENQCMD", "enqcmd"},
	{"F16C", "f16c"},
	{"FCMOV", "fpu"},
	{"FMA", "fma"},
	{"FMA4", "fma4"},
	{"GFNI", "gfni"},
	{"LAHF", "lahf_lm"},
	{"LZCNT", "abm"},
	{"MONITORX", "mwaitx"},
	{"MOVBE", "movbe"},
	{"PCLMULQDQ", "pclmulqdq"},
	{"PENTIUMMMX", "mmx"},
	{"PKU", "pku"},
	{"POPCNT", "popcnt"},
	{"RDPID", "rdpid"},
	{"RDPRU", "rdpru"},
	{"RDRAND", "rdrand"},
	{"RDSEED", "rdseed"},
	{"RDTSCP", "rdtscp"},
	{"RDWRFSGS", "fsgsbase"},
	{"RTM", "rtm"},
	{"SERIALIZE", "serialize"},
	{"SHA", "sha_ni"},
	{"SSE_PREFETCH", NULL},
	{"SSE", "sse"},
	{"SSE2", "sse2"},
	{"SSE2MMX", "sse2"},
	{"SSE3", "pni"},
	{"SSE3X87", "pni"},
	{"SSE4", "sse4_1"},
	{"SSE42", "sse4_2"},
	{"SSE4A", "sse4a"},
	{"SSEMXCSR", "sse"},
	{"SSSE3", "ssse3"},
	{"SSSE3MMX", "ssse3"},
	{"TBM", "tbm"},
	{"VAES", "vaes"},
	{"VPCLMULQDQ", "vpclmulqdq"},
	{"WAITPKG", "waitpkg"},
	{"X87", "fpu"},
	{"XOP", "xop"},
	{"XSAVE", "xsave"},
	{"XSAVEC", "xsavec"},
	{"XSAVEOPT", "xsaveopt"},
};

enum affix_position {
	AT_START,
	AT_END,
};

static bool has_any(const char *name, enum affix_position position, const char *words)
{
	size_t name_length = strlen(name);

	while (*words) {
		size_t length = strcspn(words, " ");

		if (length <= name_length &&
		    memcmp(position == AT_END ? name + name_length - length : name, words,
			   length) == 0)
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

enum instruction_action x86_64_operation_of(const char *mnemonic)
{
	const char *name = mnemonic + (mnemonic[0] == 'v');

	if (has_any(mnemonic, AT_START, SPIN_STEMS))
		return ACTION_SPIN;
	if (has_any(mnemonic, AT_START, X87_STEMS))
		return ACTION_SCALAR_FLOAT;
	if (has_any(name, AT_START, PACKED_INTEGER_STEMS))
		return has_any(name, AT_START, BYTE_SHIFT_STEMS) ? ACTION_OTHER : ACTION_VECTOR;
	if (!has_any(name, AT_START, FLOAT_STEMS))
		return ACTION_OTHER;
	if (has_any(name, AT_END, SCALAR_ENDINGS))
		return ACTION_SCALAR_FLOAT;
	if (has_any(name, AT_END, PACKED_ENDINGS) || has_any(name, AT_START, "cvt"))
		return ACTION_VECTOR;
	return ACTION_OTHER;
}

const char *x86_64_flag_of(const char *zydis_set)
{
	for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
		size_t length = strlen(FLAGS[i].zydis_set);

		if (strncmp(zydis_set, FLAGS[i].zydis_set, length) == 0 &&
		    (zydis_set[length] == '\0' || zydis_set[length] == '_'))
			return FLAGS[i].flag;
	}
	return NULL;
}
