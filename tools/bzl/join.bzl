# SPDX-License-Identifier: MIT
"""Joins the sources of each folder into one file (a unity build).

Most of a compiler's time goes into templates that all the files of a folder share.
"""

def _join(ctx):
    folders = {}
    for source in ctx.files.srcs:
        folders.setdefault(source.short_path.rpartition("/")[0], []).append(source)
    outputs = []
    for folder, sources in folders.items():
        output = ctx.actions.declare_file("%s/%s.cc" % (ctx.label.name, folder.replace("/", "_")))
        ctx.actions.run_shell(
            inputs = sources,
            outputs = [output],
            arguments = [source.path for source in sources],
            # With #line, the compiler's messages name the original files.
            command = r"""awk 'FNR == 1 { print "#line 1 \"" FILENAME "\"" } 1' "$@" >""" + output.path,
            mnemonic = "Join",
            use_default_shell_env = True,
        )
        outputs.append(output)
    return [DefaultInfo(files = depset(outputs))]

join = rule(implementation = _join, attrs = {"srcs": attr.label_list(allow_files = [".cc"])})
