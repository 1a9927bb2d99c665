! Random walks with one generator state for each thread. The argument spaces the states.
program walkers
  use omp_lib
  use generator
  implicit none
  integer(8) :: states(0:1023)
  integer :: spacing, walker, step, slot
  real(8) :: x, spread
  character(8) :: argument

  call get_command_argument(1, argument)
  read (argument, *) spacing
  states = [(88172645463325252_8 + slot, slot=0, 1023)]
  spread = 0
  !$omp parallel do private(x, step, slot) reduction(+:spread)
  do walker = 1, 300000
    slot = omp_get_thread_num()*spacing
    x = 0
    do step = 1, 2000
      x = x + uniform(states(slot)) - 0.5d0
    end do
    spread = spread + x*x
  end do
  print *, spread
end program
