// SPDX-License-Identifier: MIT
// What calibration does with an input that is an image, in NHWC or NCHW.
#pragma once

#include "userspace/passes/calibration/samples.h"

namespace rocket::calibration {

// Tells whether it has four dimensions, and one or three channels.
bool IsImageShaped(const Tensor& tensor);

// For arrays of three channels, this returns the range of the usual normalisation that would give
// images the values `covered`, which may all be `whole` numbers.
std::optional<Interval> GuessImageRange(const Tensor& tensor, const Interval& covered, bool whole);

// Returns the range from the dark to the bright pixels, leaving out a hundredth of each, in the
// widest channel.
double SpanOf(const Tensor& tensor, ByteView data);

// Raises each channel's contrast until it spans `range`.
void Stretch(const Tensor& tensor, Bytes& data, Interval range);

void Mirror(const Tensor& tensor, Bytes& data);

}  // namespace rocket::calibration
