#include "model/file_systems.h"

#include "base/text.h"

bool file_system_holds_data(const char *type)
{
	return !text_is_in(type, NAME_LIST("proc", "sysfs", "cgroup", "cgroup2", "devtmpfs",
					   "devpts", "debugfs", "tracefs"));
}

bool file_system_is_shared(const char *type)
{
	return text_is_in(type, NAME_LIST("nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph",
					  "panfs", "wekafs", "pvfs2", "dvs", "afs", "cifs", "smb3",
					  "gfs2", "ocfs2", "fuse.ceph-fuse", "fuse.glusterfs",
					  "fuse.daos", "fuse.quobyte", "fuse.juicefs"));
}

bool file_system_is_memory(const char *type)
{
	return text_is_in(type, NAME_LIST("tmpfs", "ramfs"));
}
