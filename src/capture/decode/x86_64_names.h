/* What Zydis's names for mnemonics and instruction sets mean in this tool's terms. */
#pragma once

#include "capture/decode/instruction.h"

/* Both search a list, so look each name up once. */
enum instruction_action x86_64_operation_of(const char *mnemonic);
/* The flag in /proc/cpuinfo, or NULL where every x86-64 processor runs the set. */
const char *x86_64_flag_of(const char *zydis_set);
