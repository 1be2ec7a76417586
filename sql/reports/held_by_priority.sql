-- One row per node, resource and priority of the pods that hold it, or are nominated to.
select node, resource, priority, is_nominated, sum(amount * len(pods)) as amount
from src_holders
inner join spec_requests using (spec)
group by node, resource, priority, is_nominated
