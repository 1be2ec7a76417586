-- The amounts below which all pods have the same verdict. A scheduler names every resource that a node lacks.
select unit, wanted, resource, min(least(most, unheld)) as most
from node_slack
group by unit, wanted, resource
