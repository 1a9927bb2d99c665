/*
 * The other end of the network benchmark, on a second node. It prints "whorl-peer PORT TOKEN
 * ADDRESS..." and answers only clients that send the token first. After that it echoes each
 * PEER_ECHO, and on any other byte it sends data until the connection closes.
 */
#pragma once

#include <netinet/in.h>

#include "base/array.h"
#include "base/error.h"

#define PEER_GREETING "whorl-peer "
#define PEER_TOKEN_BYTES 16
#define PEER_ECHO 'e'
#define PEER_STREAM 's'
#define PEER_BLOCK_BYTES (1 << 20)

struct ipv4_interface {
	in_addr_t address, mask;
};

typedef ARRAY(struct ipv4_interface) interface_list;

/* This node's interfaces that are up, except loopback. */
interface_list peer_interfaces(void);
/* Turns off the delay of small messages, and sets a timeout for every call on the socket. */
void peer_tune(int socket, double timeout_s);
/* Serves until standard input closes. */
bool peer_answer(struct error *error);
