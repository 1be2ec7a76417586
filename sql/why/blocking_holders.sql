-- One row per subject and pod that holds cards on a node where those are all that it lacks.
-- `is_older_self` marks a pod of an earlier revision of the subject's own Deployment.
select
    subject,
    blocked.code,
    blocked.node,
    free,
    wanted,
    holders.* exclude (node, unit, family, controller, created),
    coalesce(
        holders.family = own.family and holders.controller <> own.controller
            and holders.created <= own.created,
        false
    ) as is_older_self
from (select distinct subject, ask, node, code from blocked where code in ('cards-held', 'sharing', 'device-claim')) as blocked
inner join candidates using (ask, node)
inner join (select subject, family, controller, created from src_subjects) as own using (subject)
inner join src_card_holders as holders on holders.node = blocked.node and holders.unit = candidates.unit
left join share_fits as shares on shares.ask = blocked.ask and shares.node = blocked.node
where wanted <= due and shares.is_hopeless is not true
