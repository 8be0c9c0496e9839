#!/bin/sh
# Install a lock's packages into a new prefix, with no network. The images, Nix and the local sessions all
# install this way.
#   install-environment.sh PACKAGES PREFIX
# PACKAGES holds `lock`, the files that it names, and `micromamba` unpacked from one of them.
set -eu
packages=$1
prefix=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$packages"
sha256sum --check --quiet lock

echo @EXPLICIT >"$scratch/conda.txt"
while read -r _ file; do
    case $file in conda/*) echo "$packages/$file" >>"$scratch/conda.txt" ;; esac
done <lock
HOME=$scratch CONDA_PKGS_DIRS=$scratch/unpacked ./micromamba create --yes --quiet --offline --no-rc \
    --root-prefix "$scratch/root" --prefix "$prefix" --file "$scratch/conda.txt"

"$prefix/bin/python" -I -m pip --isolated install --quiet --no-index --no-deps --no-cache-dir \
    --root-user-action=ignore --no-warn-script-location pypi/*.whl
