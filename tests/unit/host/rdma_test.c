/* The trees are modelled on the kernel's sysfs documentation and drivers, not recorded. */
#include "host/rdma.h"

#include <math.h>
#include <unistd.h>

#include "tree.h"

#define PORT(device, number) "/sys/class/infiniband/" device "/ports/" #number

static struct error error;

static void set_words(const char *port, uint64_t sent, uint64_t received)
{
	tree_write_number(sent, port, "counters/port_xmit_data");
	tree_write_number(received, port, "counters/port_rcv_data");
}

static void set_all_layouts(uint64_t sent, uint64_t received)
{
	tree_write_number(sent, PORT("efa_0", 1), "hw_counters/tx_bytes");
	tree_write_number(received, PORT("efa_0", 1), "hw_counters/rx_bytes");
	set_words(PORT("mlx5_0", 2), sent, received);
	tree_write_number(sent, PORT("rxe0", 1), "hw_counters/sent_bytes");
	tree_write_number(received, PORT("rxe0", 1), "hw_counters/rcvd_bytes");
	tree_write_number(sent, PORT("rxe1", 1), "hw_counters/sent_pkts");
	tree_write_number(received, PORT("rxe1", 1), "hw_counters/rcvd_pkts");
	tree_write_number(sent, PORT("efa_0", 1), "hw_counters/tx_pkts");
	tree_write_number(received, PORT("efa_0", 1), "hw_counters/rx_pkts");
	tree_write_number(sent, PORT("mlx5_0", 2), "counters/port_xmit_packets");
	tree_write_number(received, PORT("mlx5_0", 2), "counters/port_rcv_packets");
}

static void assert_port(const struct rdma_port *port, const char *device, unsigned number,
			double sent, double received)
{
	assert_string_equal(port->device, device);
	assert_int_equal(port->number, number);
	assert_between(port->bytes.sent, sent, sent);
	assert_between(port->bytes.received, received, received);
}

static bool is_unknown(const struct rdma_port *port)
{
	return isnan(port->bytes.sent) && isnan(port->bytes.received);
}

TEST(gives_traffic_since_open_in_each_layout)
{
	set_all_layouts(UINT32_MAX - 5, 1ULL << 60);
	struct rdma *rdma = rdma_open(root, &error);

	assert_non_null(rdma);
	set_all_layouts(UINT32_MAX + 5ULL, (1ULL << 60) + 3);
	rdma_poll(rdma);
	assert_port(rdma_port(rdma, 0), "efa_0", 1, 10, 3);
	assert_port(rdma_port(rdma, 1), "mlx5_0", 2, 40, 12);
	assert_port(rdma_port(rdma, 2), "rxe0", 1, 10, 3);
	assert_true(is_unknown(rdma_port(rdma, 3)));
	assert_true(isnan(rdma_port(rdma, 2)->packets.sent));
	for (size_t i = 0; i < 4; i += i == 1 ? 2 : 1) {
		assert_between(rdma_port(rdma, i)->packets.sent, 10, 10);
		assert_between(rdma_port(rdma, i)->packets.received, 3, 3);
	}
	assert_null(rdma_port(rdma, 4));
	rdma_close(rdma);
}

TEST(omni_path_counts_flits_under_any_name)
{
	set_words(PORT("opap1s0", 1), 100, 100);
	tree_write("", "/sys/bus/pci/drivers/hfi1/bind");
	tree_write("0x8086", "/sys/class/infiniband/opap1s0/device/vendor");
	assert_int_equal(symlink("../../../../bus/pci/drivers/hfi1",
				 tree_path("/sys/class/infiniband/opap1s0/device/driver")),
			 0);
	struct rdma *rdma = rdma_open(root, &error);

	assert_non_null(rdma);
	set_words(PORT("opap1s0", 1), 110, 103);
	rdma_poll(rdma);
	assert_port(rdma_port(rdma, 0), "opap1s0", 1, 80, 24);
	rdma_close(rdma);
}

TEST(saturation_and_reset_spoil_only_their_port)
{
	const char *const ports[] = {PORT("a", 1), PORT("a", 2), PORT("b", 1)};

	for (size_t i = 0; i < COUNT_OF(ports); i++)
		set_words(ports[i], 100, 100);
	struct rdma *rdma = rdma_open(root, &error);

	assert_non_null(rdma);
	set_words(ports[0], UINT32_MAX, 200);
	set_words(ports[1], 200, 50);
	rdma_poll(rdma);
	set_words(ports[1], 900, 900);
	rdma_poll(rdma);
	assert_true(is_unknown(rdma_port(rdma, 0)));
	assert_true(is_unknown(rdma_port(rdma, 1)));
	assert_port(rdma_port(rdma, 2), "b", 1, 0, 0);
	rdma_close(rdma);
}

TEST(unreadable_port_is_unknown_until_it_returns)
{
	set_words(PORT("a", 1), 0, 0);
	struct rdma *rdma = rdma_open(root, &error);

	assert_non_null(rdma);
	rdma_poll(rdma);
	tree_write("N/A (no PMA)", PORT("a", 1) "/counters/port_rcv_data");
	rdma_poll(rdma);
	assert_true(is_unknown(rdma_port(rdma, 0)));
	set_words(PORT("a", 1), 1, 2);
	rdma_poll(rdma);
	assert_port(rdma_port(rdma, 0), "a", 1, 4, 8);
	rdma_close(rdma);
}

TEST(says_why_there_is_nothing)
{
	assert_null(rdma_open(root, &error));
	assert_string_equal(error.cause, "no RDMA device on this node");
	tree_write_number(5, PORT("rxe0", 1), "hw_counters/link_downed");
	assert_null(rdma_open(root, &error));
	assert_string_equal(error.cause, "the RDMA devices on this node have no counters");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(gives_traffic_since_open_in_each_layout),
		TREE_TEST(omni_path_counts_flits_under_any_name),
		TREE_TEST(saturation_and_reset_spoil_only_their_port),
		TREE_TEST(unreadable_port_is_unknown_until_it_returns),
		TREE_TEST(says_why_there_is_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
