#!/bin/sh
# A handler and its reconciler in shell. The effect is a file, named by the idempotency key.
set -eu # A step that fails exits 1, which is unknown: penstock will ask.
mkdir -p receipts
receipt=receipts/$PENSTOCK_IDEMPOTENCY_KEY

if [ "${1:-}" = reconcile ]; then
    if [ -e "$receipt" ]; then echo "done"; else echo "absent"; fi
    exit
fi

cat >"$receipt.draft"
if [ ! -s "$receipt.draft" ]; then
    rm "$receipt.draft"
    echo "the body is empty" >&2
    exit 65 # Failed: it will not work unchanged.
fi
mv "$receipt.draft" "$receipt" # The effect and its proof appear together.
