! Variables that are not ASYNCHRONOUS, and that the optimiser must still not keep in registers.
subroutine test_persistent_variables()
  use mpi_f08
  use checks
  implicit none
  type(MPI_Request) :: requests(2)
  integer :: from, to, total, i

  total = 0
  call MPI_Recv_init(to, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
  call MPI_Send_init(from, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
  do i = 1, 10
    from = i
    to = 0
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    total = total + to
  end do
  call check(total == 55, 'the variables of persistent requests')
end subroutine

subroutine test_absolute_address()
  use mpi
  use checks
  implicit none
  integer(MPI_ADDRESS_KIND) :: address(1)
  integer :: hidden, datatype, e

  call MPI_Get_address(hidden, address(1), e)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, datatype, e)
  call MPI_Type_commit(datatype, e)
  hidden = 0
  call MPI_Sendrecv(5, 1, MPI_INTEGER, 0, 1, MPI_BOTTOM, 1, datatype, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  call check(hidden == 5, 'a variable that is reached from MPI_BOTTOM')
end subroutine
