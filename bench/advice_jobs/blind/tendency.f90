! Upwind advection, whose flux array is allocated in each call unless the argument is "keep".
program tendency
  implicit none
  integer, parameter :: n = 5000000
  real(8), allocatable :: q(:), flux(:)
  integer :: step
  character(8) :: argument

  call get_command_argument(1, argument)
  allocate (q(n), source=1d0)
  q(1:n/2) = 2
  do step = 1, 68
    call advance()
  end do
  print *, sum(q)
contains
  subroutine advance()
    if (.not. allocated(flux)) allocate (flux(n))
    flux(:) = 0.1d0*q*q
    q(2:n) = q(2:n) - flux(2:n) + flux(1:n - 1)
    if (argument /= "keep") deallocate (flux)
  end subroutine
end program
