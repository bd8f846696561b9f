// Reduce and scans over parts of a sub-group.
#include "algorithms.hpp"
#include "teams.hpp"

template <class Team, int Width, Algorithm A, class Op, bool Init, class T>
TEAM_KERNEL(Width) void over_team(const bool *sides, int *leaders, const T *in, const T *init, T *out) {
  in_team<Team>(sides, leaders, [=](auto group, size_t i) { call_over_group<A, Op, Init>(group, i, in, init, out); });
}

template <class Team, int Width, Algorithm A, class Op, bool Init, class T>
TEAM_KERNEL(Width) void joint_team(const bool *sides, int *leaders, const T *in, const T *init, T *out,
                                   const int *starts, int length) {
  in_team<Team>(sides, leaders,
                [=](auto group, size_t i) { call_joint<A, Op, Init>(group, i, in, init, out, starts[i], length); });
}

template <class Team, int Width> TEAM_KERNEL(Width) void ids(const bool *sides, int *leaders, int *out) {
  in_team<Team>(sides, leaders, [=](auto group, size_t i) {
    int *mine = out + 5 * i;
    mine[0] = group.get_local_linear_id();
    mine[1] = group.get_local_linear_range();
    mine[2] = group.get_group_linear_id();
    mine[3] = group.get_group_linear_range();
    mine[4] = group.leader();
  });
}
