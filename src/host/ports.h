/* The TCP ports that processes listen on. */
#pragma once

#include "host/cgroup.h"

struct port {
	uint32_t network; /* the inode of the namespace */
	uint32_t number;
	uint32_t address[4]; /* IPv4 as mapped into IPv6; 0 for any */
};

struct ports {
	ARRAY(struct port) list;
	bool has_virtual_machine; /* whose guest is what answers there */
};

void ports_find(struct ports *ports, const pid_list *pids);
/* A line of /proc/net/tcp or tcp6. False for any but a listener's. */
bool ports_parse(const char *line, struct port *port, uint64_t *inode);
