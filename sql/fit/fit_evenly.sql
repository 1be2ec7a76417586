-- One row per pod request and node class whose nodes all have room for the same number of copies.
select pod_request, node_class, min(greatest(free, 0) // wanted) as copies
from fit_room
group by pod_request, node_class
having copies = min(greatest(scantest, 0) // wanted)
