# SPDX-License-Identifier: MIT
"""rocket's stand-in for Rockchip's package of this name. See rknnlite.api."""
