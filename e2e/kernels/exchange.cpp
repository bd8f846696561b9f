// The functions by which the work-items of a group pass values to each other, and vote.
#include "composites.hpp"
#include "teams.hpp"
#include <sycl/ext/oneapi/sub_group_mask.hpp>

enum class Move { broadcast, shift_left, shift_right, permute, select };

template <class Team, int Width, Move M, class T>
TEAM_KERNEL(Width) void move(const bool *sides, int *leaders, const T *in, T *out, const unsigned *amounts) {
  in_team<Team>(sides, leaders, [=](auto group, size_t i) {
    unsigned amount = amounts[i] % group.get_local_linear_range();
    if constexpr (M == Move::broadcast) out[i] = sycl::group_broadcast(group, in[i], amount);
    else if constexpr (M == Move::shift_left) out[i] = sycl::shift_group_left(group, in[i], amount);
    else if constexpr (M == Move::shift_right) out[i] = sycl::shift_group_right(group, in[i], amount);
    else if constexpr (M == Move::permute) out[i] = sycl::permute_group_by_xor(group, in[i], amount);
    else out[i] = sycl::select_from_group(group, in[i], amount);
  });
}

enum Sender { leader, linear_id, id };

template <int Dims, Sender S, class T> KERNEL(Dims) void from_one(const T *in, T *out, const unsigned *sender) {
  auto item = get_nd_item<Dims>();
  size_t i = place(item);
  sycl::id<Dims> coordinates;
  for (int d = 0; d < Dims; ++d) coordinates[d] = sender[1 + d];
  if constexpr (S == leader) out[i] = sycl::group_broadcast(item.get_group(), in[i]);
  else if constexpr (S == linear_id) out[i] = sycl::group_broadcast(item.get_group(), in[i], size_t(sender[0]));
  else out[i] = sycl::group_broadcast(item.get_group(), in[i], coordinates);
}

enum Form { of_bool, with_predicate, joint };

// Each work-item writes the answers of any, all and none. A joint vote is on `length` values.
template <class Team, int Width, Form F>
TEAM_KERNEL(Width) void vote(const bool *sides, int *leaders, int *in, bool *out, const int *starts, int length) {
  in_team<Team>(sides, leaders, [=](auto group, size_t i) {
    auto is_odd = [](int x) { return x % 2 != 0; };
    int *first = in + starts[i];
    bool *mine = out + 3 * i;
    if constexpr (F == of_bool) {
      mine[0] = sycl::any_of_group(group, is_odd(*first));
      mine[1] = sycl::all_of_group(group, is_odd(*first));
      mine[2] = sycl::none_of_group(group, is_odd(*first));
    } else if constexpr (F == with_predicate) {
      mine[0] = sycl::any_of_group(group, *first, is_odd);
      mine[1] = sycl::all_of_group(group, *first, is_odd);
      mine[2] = sycl::none_of_group(group, *first, is_odd);
    } else {
      mine[0] = sycl::joint_any_of(group, first, first + length, is_odd);
      mine[1] = sycl::joint_all_of(group, first, first + length, is_odd);
      mine[2] = sycl::joint_none_of(group, first, first + length, is_odd);
    }
  });
}

inline unsigned long bits_of(const sycl::ext::oneapi::sub_group_mask &mask) {
  sycl::marray<unsigned, 2> words;
  mask.extract_bits(words);
  return words[0] | (unsigned long)words[1] << 32;
}

template <int Width>
SUB_GROUP_SIZE(Width) KERNEL(1) void ballot_mask(const bool *sides, unsigned long *out, unsigned long inserted) {
  size_t i = own_place();
  auto mask = sycl::ext::oneapi::group_ballot(own_sub_group(), sides[i]);
  unsigned long *mine = out + 8 * i;
  mine[0] = bits_of(mask);
  mine[1] = mask.size();
  mine[2] = mask.count();
  mine[3] = mask.all();
  mine[4] = mask.find_low();
  mine[5] = mask.find_high();
  mine[6] = bits_of(~mask);
  mask.insert_bits(inserted);
  mine[7] = bits_of(mask);
}
