-- One row per shape whose per-card layout has to be solved from node totals.
select
    demands.*,
    greatest(cards - whole_cards, 0) as mig_cards,
    -- Under `single`, one empty card would make the whole node invalid.
    mig_strategy <> 'single' as allow_empty
from mig_demands as demands
inner join picked using (shape)
inner join counted using (shape)
where mig_source <> 'dra'
