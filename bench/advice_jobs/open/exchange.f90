! Both ranks send before they receive, which works only until the halo outgrows MPI's buffers.
program exchange
  use mpi
  implicit none
  real(8) :: halo(100000) = 0
  integer :: rank, error, width

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  do width = 1, size(halo)
    call mpi_send(halo, width, mpi_real8, 1 - rank, 0, mpi_comm_world, error)
    call mpi_recv(halo, width, mpi_real8, 1 - rank, 0, mpi_comm_world, mpi_status_ignore, error)
  end do
  call mpi_finalize(error)
end program
