module generator
  implicit none
contains
  real(8) function uniform(state)
    integer(8), intent(inout) :: state

    state = ieor(state, ishft(state, 13))
    state = ieor(state, ishft(state, -7))
    state = ieor(state, ishft(state, 17))
    uniform = ishft(state, -11)*2d0**(-53)
  end function
end module
