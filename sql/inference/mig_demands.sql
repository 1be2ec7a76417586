-- One row per shape with MIG instances, as the solver needs it.
select shape, card_id, coalesce(picked.memory_mib, models.memory_mib) as memory_mib, instances
from mig_totals
inner join picked using (shape)
left join card_models as models using (shape)
