/* Groups, communicators, their attributes, and grids. */
#include "../check.h"

static MPI_Group all;

static void show_group(const char *what, MPI_Group group) {
    int n, own, likeness;
    MPI_Group_size(group, &n);
    MPI_Group_rank(group, &own);
    MPI_Group_compare(group, all, &likeness);
    printf("%s: rank %d of %d, likeness %d, empty %d:", what, own, n, likeness, group == MPI_GROUP_EMPTY);
    for (int i = 0; i < n; i++) MPI_Group_translate_ranks(group, 1, &i, all, &own), printf(" %d", own);
    printf("\n");
}

/* Uses a communicator, and frees it. */
static void show_comm(const char *what, MPI_Comm comm) {
    if (comm == MPI_COMM_NULL) {
        printf("%s: null\n", what);
        return;
    }
    int own, n, sum, before, likeness, inter, topology;
    MPI_Group group;
    MPI_Status status;
    MPI_Comm_group(comm, &group), show_group(what, group), MPI_Group_free(&group);
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &n);
    MPI_Comm_compare(comm, WORLD, &likeness);
    MPI_Comm_test_inter(comm, &inter);
    MPI_Topo_test(comm, &topology);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Sendrecv(&rank, 1, MPI_INT, (own + 1) % n, 0, &before, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    printf("  likeness %d, inter %d, topology %d, sum %d, after %d, which is %d\n", likeness, inter, topology, sum, status.MPI_SOURCE, before);
    MPI_Comm_free(&comm);
}

static void groups(void) {
    MPI_Group even, reversed, made;
    MPI_Comm comm;
    int last = size - 1, translated[2];
    MPI_Group_range_incl(all, 1, (int[][3]){{0, last, 2}}, &even), show_group("even", even);
    MPI_Group_range_incl(all, 1, (int[][3]){{last, 0, -1}}, &reversed), show_group("reversed", reversed);
    MPI_Group_translate_ranks(all, 2, (int[]){last, MPI_PROC_NULL}, even, translated);
    printf("translated to %d %d\n", translated[0], translated[1]);
#define MADE(call)                                                       \
    call, show_group(#call, made);                                       \
    MPI_Comm_create(WORLD, made, &comm), show_comm("created", comm);     \
    MPI_Group_free(&made)
    MADE(MPI_Group_union(even, reversed, &made));
    MADE(MPI_Group_intersection(reversed, even, &made));
    MADE(MPI_Group_difference(reversed, even, &made));
    MADE(MPI_Group_incl(all, 1, &last, &made));
    MADE(MPI_Group_incl(all, 0, &last, &made));
    MADE(MPI_Group_excl(reversed, 1, &last, &made));
    MADE(MPI_Group_range_excl(all, 1, (int[][3]){{0, last, 3}}, &made));
    for (int i = 0; i < 2 && rank % 2 == 0; i++) MPI_Comm_create_group(WORLD, even, 5, &comm), show_comm("by its members", comm);
    MPI_Group_free(&even), MPI_Group_free(&reversed);
}

static void splits(void) {
    MPI_Comm comm, inner;
    MPI_Request request;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_split(WORLD, rank % 3 == 2 ? MPI_UNDEFINED : rank % 3, -rank / 4, &comm);
    if (comm != MPI_COMM_NULL) MPI_Comm_split(comm, 7, -rank, &inner), show_comm("split again", inner);
    show_comm("split", comm);
    MPI_Comm_split_type(WORLD, rank == 1 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm), show_comm("shared", comm);
    MPI_Comm_dup_with_info(MPI_COMM_SELF, MPI_INFO_NULL, &comm), show_comm("self", comm);
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_get_name(comm, name, &length), printf("[%s] %d\n", name, length);
    MPI_Comm_set_name(comm, "twin");
    MPI_Comm_get_name(comm, name, &length), printf("[%s] %d\n", name, length);
    MPI_Comm_get_name(WORLD, name, &length), printf("[%s] %d\n", name, length);

    /* The twin's wildcard does not take the world's message. */
    MPI_Isend(&rank, 1, MPI_INT, after(1), 1, WORLD, &request);
    show_comm("twin", comm);
    MPI_Recv(&length, 1, MPI_INT, after(-1), 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int copy_longer(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    (void)comm, (void)key, (void)state;
    *(char **)out = (char *)in - 1, *flag = 1;
    return MPI_SUCCESS;
}

static int announce(MPI_Comm comm, int key, void *value, void *state) {
    (void)key;
    int n;
    MPI_Comm_size(comm, &n);
    printf("%s drops %s from %d\n", (char *)state, (char *)value, n);
    return MPI_SUCCESS;
}

static void attributes(void) {
    int keys[3], flag, *bound;
    char *text = "abcdef", *value;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_longer, announce, &keys[0], "longer");
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[1], NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, announce, &keys[2], "uncopied");
    MPI_Comm_dup(WORLD, &first);
    for (int i = 0; i < 4; i++) MPI_Comm_set_attr(first, keys[i % 3], text + 1 + i);
    MPI_Comm_dup(first, &second);
    for (int i = 0; i < 3; i++) MPI_Comm_get_attr(second, keys[i], &value, &flag), printf("%s\n", flag ? value : "none");
    MPI_Comm_delete_attr(first, keys[0]);
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[0], "the last, in MPI_Finalize");
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[2], "the first, in MPI_Finalize");
    for (int i = 0; i < 3; i++) MPI_Comm_free_keyval(&keys[i]);
    MPI_Comm_free(&first), MPI_Comm_free(&second);

    MPI_Attr_get(WORLD, MPI_TAG_UB, &bound, &flag);
    CHECK(flag && *bound >= 32767);
    MPI_Status status;
    MPI_Sendrecv(NULL, 0, MPI_INT, after(1), *bound, NULL, 0, MPI_INT, after(-1), MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_TAG == *bound);
}

static void grids(void) {
    for (int n = 1; n <= 400; n++) {
        int flat[2] = {0}, deep[3] = {0}, fixed[3] = {0, 2, 0};
        MPI_Dims_create(n, 2, flat), MPI_Dims_create(n, 3, deep), MPI_Dims_create(2 * n, 3, fixed);
        if (rank == 0) printf("%d: %dx%d %dx%dx%d %dx%dx%d\n", n, flat[0], flat[1], deep[0], deep[1], deep[2], fixed[0], fixed[1], fixed[2]);
    }
    int dims[] = {size > 3 ? 2 : 1, 1, size > 3 ? size / 2 : size}, periods[] = {0, 1, 1}, coords[3], ndims, other, to;
    MPI_Comm grid, copy, slice;
    MPI_Cart_map(WORLD, 3, dims, periods, &other);
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &grid);
    CHECK((other == MPI_UNDEFINED) == (grid == MPI_COMM_NULL));
    if (grid == MPI_COMM_NULL) return;
    MPI_Comm_dup(grid, &copy);
    MPI_Cart_coords(copy, rank, 3, coords);
    MPI_Cart_rank(copy, (int[]){coords[0], -4, coords[2] + 5}, &other);
    printf("at %d %d %d, and further on is %d\n", coords[0], coords[1], coords[2], other);
    for (int d = 0; d < 3; d++) MPI_Cart_shift(copy, d, d % 2 ? 7 : -1, &other, &to), printf("between %d and %d\n", other, to);
    for (int keep = 1; keep < 8; keep += 3) {
        MPI_Cart_sub(copy, (int[]){keep & 1, keep & 2, keep & 4}, &slice);
        MPI_Cartdim_get(slice, &ndims);
        MPI_Cart_get(slice, 3, dims, periods, coords);
        for (int d = 0; d < ndims; d++) printf("%d of %d, periodic %d; ", coords[d], dims[d], periods[d]);
        show_comm("slice", slice);
    }
    MPI_Comm_size(grid, &other), printf("%d in the grid\n", other);
    MPI_Comm_free(&grid), MPI_Comm_free(&copy);
}

void communicators(void) {
    MPI_Comm_group(WORLD, &all);
    groups();
    splits();
    attributes();
    grids();
    MPI_Group_free(&all);
}
