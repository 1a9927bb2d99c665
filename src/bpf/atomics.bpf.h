/*
 * arm64 runs only the plain atomic addition before Linux 5.18, and refuses a program with any that
 * gives a result. From clang 20 the __sync builtins always give one, even if it is not used.
 */
#pragma once

#define atomic_add(counter, amount) ((void)__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED))

#pragma GCC poison __sync_fetch_and_add __sync_fetch_and_sub __sync_add_and_fetch
