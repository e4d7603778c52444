AWSTemplateFormatVersion: '2010-09-09'
Description: The IAM role and the interruption queue of poolwright, for one EKS cluster.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster, as given to --cluster-name.
    AllowedPattern: '[A-Za-z0-9][A-Za-z0-9_-]{0,68}'
  NodeRoleArn:
    Type: CommaDelimitedList
    Description: The nodes' role, or several with commas between them. The operator can pass no other.
    AllowedPattern: 'arn:[a-z-]+:iam::[0-9]{12}:role/[A-Za-z0-9+=,.@_/-]+'
  Namespace:
    Type: String
    Default: poolwright
    Description: Where the chart is installed.
  OidcProvider:
    Type: String
    Default: ''
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for Pod Identity.
  KmsKeyArns:
    Type: CommaDelimitedList
    Default: ''
    Description: Keys of your own that disks are encrypted with, be it a kmsKeyID or the account's default key for EBS.
  ImageParameterArns:
    Type: CommaDelimitedList
    Default: ''
    Description: SSM parameters of your own that image.selector names.

Conditions:
  UsesPodIdentity: { 'Fn::Equals': [{ Ref: OidcProvider }, ''] }
  HasKeys: { 'Fn::Not': [{ 'Fn::Equals': [{ 'Fn::Join': ['', { Ref: KmsKeyArns }] }, ''] }] }
  HasImageParameters:
    { 'Fn::Not': [{ 'Fn::Equals': [{ 'Fn::Join': ['', { Ref: ImageParameterArns }] }, ''] }] }

Resources:
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: Describe
            Effect: Allow
            Action:
              - ec2:DescribeCapacityReservations
              - ec2:DescribeImages
              - ec2:DescribeInstances
              - ec2:DescribeInstanceStatus
              - ec2:DescribeInstanceTypeOfferings
              - ec2:DescribeInstanceTypes
              - ec2:DescribeLaunchTemplates
              - ec2:DescribePlacementGroups
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSnapshots
              - ec2:DescribeSpotPriceHistory
              - ec2:DescribeSubnets
            Resource: '*'
            Condition:
              StringEquals: { 'aws:RequestedRegion': { Ref: 'AWS::Region' } }
          - Sid: LaunchFrom
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
          - Sid: LaunchFromOwnTemplates
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: CreateOnlyWithOurTag
            Effect: Allow
            Action: ['ec2:CreateFleet', 'ec2:CreateLaunchTemplate', 'ec2:RunInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringEquals: { 'aws:RequestTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: TagAtCreation
            Effect: Allow
            Action: ['ec2:CreateTags']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:fleet/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringEquals:
                aws:RequestTag/poolwright.dev/cluster: { Ref: ClusterName }
                ec2:CreateAction: [CreateFleet, CreateLaunchTemplate, RunInstances]
          - Sid: RetagOwnInstances
            Effect: Allow
            Action: ['ec2:CreateTags']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
              StringEqualsIfExists: { 'aws:RequestTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: EndOrReleaseOwn
            Effect: Allow
            Action: ['ec2:DeleteLaunchTemplate', 'ec2:DeleteTags', 'ec2:TerminateInstances']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringEquals: { 'aws:ResourceTag/poolwright.dev/cluster': { Ref: ClusterName } }
          - Sid: PassNodeRole
            Effect: Allow
            Action: ['iam:PassRole']
            Resource: { Ref: NodeRoleArn }
            Condition:
              StringEquals: { 'iam:PassedToService': [ec2.amazonaws.com, ec2.amazonaws.com.cn] }
          - Sid: KeepOwnProfiles
            Effect: Allow
            Action:
              - iam:AddRoleToInstanceProfile
              - iam:CreateInstanceProfile
              - iam:DeleteInstanceProfile
              - iam:RemoveRoleFromInstanceProfile
            Resource:
              Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/poolwright/${AWS::Region}/${ClusterName}/*
          # IAM knows no path of a profile that does not exist yet, and asks for it by its name alone.
          - Sid: FindOwnProfiles
            Effect: Allow
            Action: ['iam:GetInstanceProfile']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/poolwright*
          - Sid: ListProfiles
            Effect: Allow
            Action: ['iam:ListInstanceProfiles']
            Resource: '*'
          - Sid: ReadZonalShifts
            Effect: Allow
            Action: ['arc-zonal-shift:GetManagedResource']
            Resource: '*'
            Condition:
              StringEquals:
                arc-zonal-shift:ResourceIdentifier:
                  Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Sid: ReadImageReleases
            Effect: Allow
            Action: ['ssm:GetParameter']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
          - Sid: ReadPrices
            Effect: Allow
            Action: ['pricing:GetProducts']
            Resource: '*'
          - Sid: ReadCluster
            Effect: Allow
            Action: ['eks:DescribeCluster']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Sid: ReadNotices
            Effect: Allow
            Action: ['sqs:DeleteMessage', 'sqs:GetQueueUrl', 'sqs:ReceiveMessage']
            Resource: { 'Fn::GetAtt': [Queue, Arn] }

  KeyPolicy:
    Type: AWS::IAM::Policy
    Condition: HasKeys
    Properties:
      PolicyName: disk-keys
      Roles: [{ Ref: Role }]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: UseKeysThroughEc2
            Effect: Allow
            Action:
              [
                'kms:CreateGrant',
                'kms:Decrypt',
                'kms:DescribeKey',
                'kms:GenerateDataKeyWithoutPlaintext',
                'kms:ReEncrypt*',
              ]
            Resource: { Ref: KmsKeyArns }
            Condition:
              StringEquals:
                kms:ViaService:
                  Fn::Sub: ec2.${AWS::Region}.amazonaws.com

  ImageParameterPolicy:
    Type: AWS::IAM::Policy
    Condition: HasImageParameters
    Properties:
      PolicyName: image-parameters
      Roles: [{ Ref: Role }]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: ReadImageParameters
            Effect: Allow
            Action: ['ssm:GetParameter']
            Resource: { Ref: ImageParameterArns }

  # For whoever runs poolwright doctor. The operator does not have it.
  DoctorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: ReadRoutesAndDefaultKey
            Effect: Allow
            Action: ['ec2:DescribeRouteTables', 'ec2:GetEbsDefaultKmsKeyId']
            Resource: '*'
          - Sid: ReadAccessEntries
            Effect: Allow
            Action: ['eks:DescribeAccessEntry']
            Resource:
              Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/*
          - Sid: ReadProfilesAndSpotRole
            Effect: Allow
            Action: ['iam:GetInstanceProfile', 'iam:GetRole']
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*AWSServiceRoleForEC2Spot
          - Sid: TryNodeRole
            Effect: Allow
            Action: ['iam:SimulatePrincipalPolicy']
            Resource: { Ref: NodeRoleArn }

  Role:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [{ Ref: Policy }]
      AssumeRolePolicyDocument:
        Fn::If:
          - UsesPodIdentity
          - Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Principal: { Service: pods.eks.amazonaws.com }
                Action: ['sts:AssumeRole', 'sts:TagSession']
                Condition:
                  StringEquals:
                    aws:RequestTag/eks-cluster-name: { Ref: ClusterName }
                    aws:RequestTag/kubernetes-namespace: { Ref: Namespace }
                    aws:RequestTag/kubernetes-service-account: poolwright
          # As text, because a parameter cannot otherwise be part of a key.
          - Fn::Sub: |
              {"Version": "2012-10-17", "Statement": [{
                "Effect": "Allow",
                "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcProvider}"},
                "Action": "sts:AssumeRoleWithWebIdentity",
                "Condition": {"StringEquals": {
                  "${OidcProvider}:aud": "sts.amazonaws.com",
                  "${OidcProvider}:sub": "system:serviceaccount:${Namespace}:poolwright"}}}]}

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: { Ref: ClusterName }
      Namespace: { Ref: Namespace }
      ServiceAccount: poolwright
      RoleArn: { 'Fn::GetAtt': [Role, Arn] }

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName:
        Fn::Sub: poolwright-${ClusterName}
      # Maintenance is announced days ahead and only once, so a notice must outlast an outage of the operator.
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{ Ref: Queue }]
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: { 'Fn::GetAtt': [Queue, Arn] }
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - Fn::GetAtt: [SpotRule, Arn]
                  - Fn::GetAtt: [ReservationRule, Arn]
                  - Fn::GetAtt: [StateRule, Arn]
                  - Fn::GetAtt: [MaintenanceRule, Arn]
          - Effect: Deny
            Principal: '*'
            Action: sqs:*
            Resource: { 'Fn::GetAtt': [Queue, Arn] }
            Condition:
              Bool: { 'aws:SecureTransport': false }

  SpotRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

  ReservationRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Capacity Reservation Instance Interruption Warning]
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

  StateRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail: { state: [stopping, stopped, shutting-down, terminated] }
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

  MaintenanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: { service: [EC2], eventTypeCategory: [scheduledChange] }
      Targets: [{ Id: queue, Arn: { 'Fn::GetAtt': [Queue, Arn] } }]

Outputs:
  RoleArn:
    Description: For IRSA, the chart's aws.roleArn.
    Value: { 'Fn::GetAtt': [Role, Arn] }
  PolicyArn:
    Description: The operator's permissions, for whoever runs poolwright doctor or release.
    Value: { Ref: Policy }
  DoctorPolicyArn:
    Description: What poolwright doctor reads besides.
    Value: { Ref: DoctorPolicy }
  QueueName:
    Description: The chart's aws.interruptionQueue.
    Value: { 'Fn::GetAtt': [Queue, QueueName] }
