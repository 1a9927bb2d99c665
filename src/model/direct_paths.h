/*
 * SQLite resolves a path with an lstat of every folder in it, at every open. On a shared file
 * system, that is most of the calls that reading a profile makes.
 */
#pragma once

/*
 * The name of a VFS that is SQLite's own, but resolves a path only if the file is a link, and takes
 * a journal only from the database's owner.
 */
const char *direct_paths_vfs(void);
