/* Rust's two manglings. libiberty's demangler for them is LGPL, and comes only as an archive. */
#pragma once

/* The path without its hash and generic arguments. NULL for what is not a Rust symbol. */
char *demangle_rust(const char *symbol);
