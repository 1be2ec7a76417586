-- One row per pod request and resource that it requests.
select pod_request, nominated_node, priority, entry.key as resource, entry.value as wanted, dra_resources
from (select *, unnest(map_entries(requests)) as entry from src_pod_requests)
where wanted > 0
