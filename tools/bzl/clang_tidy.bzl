# SPDX-License-Identifier: MIT
"""clang-tidy as an aspect, so that Bazel runs it only on sources whose inputs changed.

It reads each source by itself, which also shows that the source includes what it needs.
"""

load(":join.bzl", "JoinedInfo")

def _clang_tidy(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.attr, "srcs"):
        return []
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        library[CcInfo].compilation_context
        for library in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    ])
    flags = ctx.actions.args()
    flags.add("-std=c++20")
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.includes, before_each = "-I")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    stamps = []
    joined = [file for src in ctx.rule.attr.srcs if JoinedInfo in src for file in src[JoinedInfo].sources]
    for source in ctx.rule.files.srcs + joined:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.log" % (ctx.label.name, source.path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            arguments = [stamp.path, source.path, "--", flags],
            command = 'log=$1; shift; clang-tidy-22 --quiet "$@" >"$log" 2>&1 || { cat "$log"; exit 1; }',
            mnemonic = "ClangTidy",
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
