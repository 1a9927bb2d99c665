! A module procedure with an OpenMP region, an external procedure and an internal one.
module physics
  real(8), volatile :: spun = 0
contains
  subroutine advance
    integer :: i
    real(8), volatile :: own
    own = 0
    !$omp parallel do num_threads(2) firstprivate(own)
    do i = 1, 40000000
      own = own + 1
    end do
  end subroutine
end module

subroutine legacy
  use physics
  integer :: i
  do i = 1, 29000000
    spun = spun + 1
  end do
end subroutine

program modules
  use physics
  call advance
  call legacy
  call internal
contains
  subroutine internal
    integer :: i
    do i = 1, 30000000
      spun = spun + 1
    end do
  end subroutine
end program
