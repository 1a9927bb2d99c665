/* One object, so that all programs share the maps. Each included file is one subject. */
#include "bpf/allocations.bpf.h"
#include "bpf/buffers.bpf.h"
#include "bpf/faults.bpf.h"
#include "bpf/lifecycle.bpf.h"
#include "bpf/returns.bpf.h"
#include "bpf/rings.bpf.h"
#include "bpf/time.bpf.h"

char licence[] SEC("license") = "Dual MIT/GPL";
