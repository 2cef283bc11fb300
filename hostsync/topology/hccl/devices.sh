# Prints "address_N=IP" for each NPU. Needs: conf, the path of hccn.conf.
# shellcheck disable=SC2154
if grep -i '^[[:space:]]*\(IPv6\)\{0,1\}address_[0-9]' "$conf" 2>/dev/null; then exit 0; fi
PATH=$PATH:/usr/local/Ascend/driver/tools
command -v hccn_tool >/dev/null 2>&1 || exit 0
device=0
while [ "$device" -lt 16 ]; do
    address=$(hccn_tool -i "$device" -ip -g 2>/dev/null </dev/null | sed -n 's/^ipaddr: *//p')
    if [ -n "$address" ] || [ -e "/dev/davinci$device" ]; then echo "address_$device=$address"; fi
    device=$((device + 1))
done
