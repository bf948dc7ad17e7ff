# Gives a machine its network cards, before boot.sh. Until that mounts /proc, process 1 there is the lab's.
outside="nsenter --net=/proc/1/ns/net"
$outside ip link add "$ETH0_PEER" master "$ETH0_BRIDGE" up type veth peer name eth0 address "$ETH0_MAC" netns $$
$outside ip link add "$ETH1_PEER" master "$ETH1_BRIDGE" up type veth peer name eth1 netns $$
ip address add "$ADDRESS/24" dev eth0
for card in lo eth0 eth1; do ip link set $card up; done
ip route add default via "$GATEWAY"
