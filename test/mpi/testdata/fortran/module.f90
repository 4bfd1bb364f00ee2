! The module mpi.
subroutine test_module()
  use, intrinsic :: iso_c_binding
  use mpi
  use checks
  implicit none
  integer :: e

  call arrays_of_handles()
  call strings()
  call topologies()
  call memory()
contains
  subroutine arrays_of_handles()
    integer, parameter :: many = 100 ! more than fit on the stack
    integer :: requests(many), indexes(many), statuses(MPI_STATUS_SIZE, many), got(many), tags(many)
    integer :: blocks(ranks), ones(ranks), places(ranks), types(ranks), unread(1), pair, i, n, left
    integer(MPI_ADDRESS_KIND) :: addresses(2)

    do i = 1, many
      call MPI_Irecv(buf=got(i), count=1, datatype=MPI_INTEGER, source=previous, tag=i, &
                     comm=MPI_COMM_WORLD, request=requests(i), ierror=e)
    end do
    do i = many, 1, -1
      call MPI_Ssend(-i, 1, MPI_INTEGER, next, i, MPI_COMM_WORLD, e)
    end do
    left = many
    do while (left > 0)
      call MPI_Waitsome(many, requests, n, indexes, statuses, e)
      tags(indexes(:n)) = statuses(MPI_TAG, :n)
      left = left - n
    end do
    call MPI_F_sync_reg(got)
    call check(all(tags == [(i, i=1, many)] .and. got == -tags .and. requests == MPI_REQUEST_NULL), 'MPI_Waitsome')
    call MPI_Testsome(many, requests, n, indexes, MPI_STATUSES_IGNORE, e)
    call check(n == MPI_UNDEFINED, 'MPI_Testsome of nothing')
    call MPI_Wait(MPI_REQUEST_NULL, MPI_STATUS_IGNORE, e) ! a constant is in read-only memory
    call MPI_Waitall(1, [MPI_REQUEST_NULL], MPI_STATUSES_IGNORE, n)
    call MPI_Type_commit(MPI_REAL, i)
    call check(all([e, n, i] == MPI_SUCCESS), 'constants that a routine leaves as they are')

    blocks = [(10*rank + i, i=0, ranks - 1)]
    ones = 1
    places = [(4*i, i=0, ranks - 1)]
    types = MPI_INTEGER
    call MPI_Alltoallw(MPI_IN_PLACE, unread, unread, unread, blocks, ones, places, types, MPI_COMM_WORLD, e)
    call check(all(blocks == [(10*i + rank, i=0, ranks - 1)]), 'MPI_Alltoallw')

    call MPI_Type_create_struct(2, [1, 2], [0_8, 8_8], [MPI_REAL, MPI_LOGICAL], pair, e)
    call MPI_Type_get_contents(pair, 3, 2, 2, tags, addresses, got, e)
    call check(all(got(:2) == [MPI_REAL, MPI_LOGICAL]) .and. addresses(2) == 8, 'MPI_Type_get_contents')
    call MPI_Type_free(pair, e)
    call MPI_Sizeof((1d0, 1d0), n, e)
    call MPI_Sizeof(addresses, i, e)
    call check(n == 16 .and. i == 8, 'MPI_Sizeof')
  end subroutine

  subroutine strings()
    character(MPI_MAX_ERROR_STRING) :: text
    character(8) :: value
    integer :: info, n
    logical :: flag

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  colour ', ' deep blue  ', e)
    call MPI_Info_get_nthkey(info, 0, text, e)
    call check(text == 'colour', 'a trimmed key')
    call MPI_Info_get(info, 'colour', 4, value, flag, e)
    call check(flag .and. value == 'deep', 'MPI_Info_get')
    call MPI_Info_get(info, 'shape', 4, value, flag, e)
    call check(.not. flag .and. value == 'deep', 'a key that is absent')
    n = 0
    call MPI_Info_get_string(info, 'colour', n, value, flag, e)
    call check(flag .and. n == 9 .and. value == 'deep', 'only the length')
    n = 6
    call MPI_Info_get_string(info, 'colour', n, value, flag, e)
    call check(n == 9 .and. value == 'deep b', 'MPI_Info_get_string')
    call MPI_Info_free(info, e)
    call MPI_Error_string(MPI_ERR_TRUNCATE, text, n, e)
    call check(n > 0 .and. n == len_trim(text), 'MPI_Error_string')
  end subroutine

  subroutine topologies()
    integer :: ring, graph, dims(1), coords(1), got(2), in, out, group, evens
    logical :: periods(1), weighted

    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, e)
    call MPI_Cart_get(ring, 1, dims, periods, coords, e)
    call check(periods(1) .and. .not. (.not. periods(1)) .and. coords(1) == rank, 'MPI_Cart_get')
    call MPI_Neighbor_alltoallw([rank, rank], [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], &
                                got, [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], ring, e)
    call check(all(got == [previous, next]), 'MPI_Neighbor_alltoallw')
    call MPI_Comm_free(ring, e)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [previous], MPI_UNWEIGHTED, 1, [next], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Comm_free(graph, e)
    call MPI_Dist_graph_create(MPI_COMM_WORLD, 0, dims, dims, dims, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
    call check(weighted .and. in == 0, 'MPI_WEIGHTS_EMPTY')
    call MPI_Comm_free(graph, e)
    call MPI_Comm_group(MPI_COMM_WORLD, group, e)
    call MPI_Group_range_incl(group, 1, reshape([0, ranks - 1, 2], [3, 1]), evens, e)
    call MPI_Group_size(evens, in, e)
    call check(in == (ranks + 1)/2, 'a range')
  end subroutine

  subroutine memory()
    type(c_ptr) :: place
    integer, pointer :: cells(:)
    integer(MPI_ADDRESS_KIND) :: address, value
    integer :: win, guarded(2), n
    logical :: flag

    call MPI_Alloc_mem(4000_8, MPI_INFO_NULL, place, e)
    call c_f_pointer(place, cells, [1000])
    call MPI_Buffer_attach(cells, 4000, e)
    guarded = 5
    call MPI_Buffer_detach(guarded, n, e)
    call check(n == 4000 .and. all(guarded == 5), 'MPI_Buffer_detach')
    call MPI_Free_mem(cells, e)

    call MPI_Win_allocate(8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, place, win, e)
    call c_f_pointer(place, cells, [2])
    call MPI_Win_fence(MPI_MODE_NOPRECEDE, win, e)
    call MPI_Put(rank, 1, MPI_INTEGER, next, 1_8, 1, MPI_INTEGER, win, e)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, e)
    call check(cells(2) == previous, 'a window')
    call MPI_Get_address(cells, address, e)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, e)
    call check(flag .and. value == address, 'MPI_WIN_BASE')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, e)
    call check(flag .and. value == 8, 'MPI_WIN_SIZE')
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, flag, e)
    call check(flag .and. value == MPI_WIN_FLAVOR_ALLOCATE, 'MPI_WIN_CREATE_FLAVOR')
    call MPI_Win_free(win, e)
  end subroutine
end subroutine
