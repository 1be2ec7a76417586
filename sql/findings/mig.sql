-- How a shape's MIG layout is known, and what is wrong with it.
with labelled as (
    select shape, sum(instances * replicas) as labelled_units
    from stg_mig_labels
    group by shape
),

resources as (
    select shape, count(*) as resource_count, sum(capacity) as mig_units
    from stg_resources
    where is_live and role = 'mig'
    group by shape
)

select shapes.shape, unnest([
    case when len(list_distinct(card_profiles)) > 1 then note('mig-nonuniform',
        'The cards of a node are not all cut alike. The twin keeps the node''s totals; '
        '`ghostgpu inspect` shows each card.'
    ) end,
    case when shapes.mig_strategy = 'single' and not is_invalid then note('mig-single',
        'MIG is on under the single strategy, so nvidia.com/gpu counts instances, not cards. '
        'Request them as nvidia.com/gpu.'
    ) end,
    case when mig_outcome = 'several' then note('mig-ambiguous', concat(
        'Several per-card layouts fit the totals; ',
        if(is_stock_layout, 'the stock one that the node names', 'one of them'),
        ' is shown. Scheduling is unaffected; nvidia-smi -L on a node settles it.'
    )) end,
    case when mig_outcome = 'impossible' then warning('mig-impossible', concat(
        'No layout of ', cards - whole_cards, ' MIG card(s) holds these instances. Labels or '
        'capacity are probably stale; they are copied as they are. Restart GFD and the plugin.'
    )) end,
    case when mig_outcome = 'unsolved' then warning('mig-unsolved',
        'No per-card layout was found: a profile name is unreadable, or the search is too large. '
        'Capacity is copied as it is; nvidia-smi -L on a node shows the layout.'
    ) end,
    case when is_invalid then warning('mig-invalid',
        'GFD reports MIG-INVALID: the single strategy needs one profile on every card, so nothing '
        'is offered and the layout is hidden. Use the mixed strategy, or a uniform mig.config.'
    ) end,
    case when shapes.mig_strategy = 'none' then note('mig-hidden',
        'MIG is enabled but the strategy is none, so the instances are invisible and pods get '
        'cards that they cannot use whole. Set a MIG strategy, or disable MIG.'
    ) end,
    case when shapes.mig_strategy = 'dynamic' then note('mig-dynamic',
        'Slices list every MIG instance that could be made, not a live layout. '
        'Take the snapshot with --usage to see which are in use.'
    ) end,
    case when shapes.mig_strategy = 'mixed' and card_profiles is not null and mig_instances is null
    then note('mig-empty',
        'MIG is enabled with no instances, so these cards offer nothing. Apply a mig.config.'
    ) end,
    case when mig_config_state in ('failed', 'pending', 'rebooting')
    then note('mig-config-unapplied', concat(
        'The MIG reconfiguration is in state ', mig_config_state, ', so the node may not have the '
        'layout that mig.config asks for. Check the MIG manager''s log.'
    )) end,
    case when labelled_units <> mig_units or cardinality(mig_instances) <> resource_count
    then note('mig-labels-disagree',
        'MIG labels and resources differ: one is stale, or a plugin before v0.20 offers suffixed '
        'profiles under the plain name. Pods get the resources; the layout follows the labels.'
    ) end
]) as finding
from shapes
inner join stg_gfd using (shape)
left join labelled using (shape)
left join resources on resources.shape = labelled.shape
