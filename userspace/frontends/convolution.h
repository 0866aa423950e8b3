// SPDX-License-Identifier: MIT
// Convolutions that the Convolution operator cannot hold as they are, in terms of those that it
// can. Every tensor here has its channels last.
#pragma once

#include <optional>

#include "userspace/frontends/builder.h"

namespace rocket {

// Appends `conv`, whose padding may have any size, or be negative.
TensorId AppendConvolution(Builder& builder, Convolution conv, TensorId input, Tensor output);

// Moves the taps of a window along `axis` into the channels, and leaves `outputs` positions there.
// The channels of each of the `groups` become [taps, channels]. The padding is the one element of
// `filling`, or else 0.
TensorId AppendUnfolded(Builder& builder, TensorId input, int axis, const WindowAxis& window,
                        int outputs, int groups, std::optional<TensorId> filling = {});

// Convolves [batch, depth, height, width, channels] by one 2-D convolution of all of its planes.
// `conv` is not depthwise, and its weights are [output channels, height, width, depth * input
// channels of a group].
TensorId AppendConvolution3d(Builder& builder, const Convolution& conv, const WindowAxis& depth,
                             TensorId input, Tensor output);

}  // namespace rocket
